"""What estimating θ gains over θ = 0.5, on synthetic bags with known shares of positive instances.

    python docs/examples/theta.py --problem 3 --separation 3.5

Each cell is the accuracy on the instances / on the bags of new data, in percent, as a mean over the seeds.
"""

import argparse
import warnings

import numpy as np
from sklearn.model_selection import GridSearchCV

from mipsvm import MILSVC
from mipsvm.study import evaluate, generate

# The share of positive instances in positive and in negative bags. With None, the shares
# differ from bag to bag, and θ = 0.5 is the true bound.
SHARES = [(0.2, 0.0), (0.4, 0.1), (0.7, 0.3), (0.9, 0.6), (1.0, 0.0), None]
GRID = [0.1, 0.3, 0.5, 0.7, 0.9]


def planted_thetas(problem, shares, bag_size):
    """The tightest θ that the planted labels meet."""
    if shares is None:
        return 0.5, 0.5
    return shares[0], shares[1] + 0.5 / bag_size if problem == 3 else 1 - shares[1]


def searched_thetas(problem, bags):
    """The obvious alternative: the θ with the best cross-validated accuracy on bags."""
    model = MILSVC(problem, solver="alternating", threads=1)
    search = GridSearchCV(model, {"theta_pos": GRID, "theta_neg": GRID}, cv=3, refit=False)
    best = search.fit(bags.to_list(), bags.labels).best_params_
    return best["theta_pos"], best["theta_neg"]


def trial(args, shares, seed):
    """Each method's accuracy on instances and on bags, and the estimate."""
    data = {"dimension": 5, "separation": args.separation, "positive_share": shares, "problem": 3}
    train = generate(args.bags, args.bag_size, seed=1000 + seed, **data)
    test = generate(500, args.bag_size, seed=2000 + seed, **data)
    methods = {"0.5": (0.5, 0.5), "auto": ("auto", "auto")}
    if args.search:
        methods["grid search"] = searched_thetas(args.problem, train)
    methods["planted"] = planted_thetas(args.problem, shares, args.bag_size)
    figures = {}
    for name, (theta_pos, theta_neg) in methods.items():
        settings = {"theta_pos": theta_pos, "theta_neg": theta_neg, "solver": args.solver, "threads": 1}
        model = MILSVC(args.problem, **settings, time_limit=args.time_limit).fit(train)
        scores = evaluate(test, model=model)
        figures[name] = 100 * scores.instances.accuracy, 100 * scores.bags.accuracy
        if name == "auto":
            estimate = model.theta_pos_, model.theta_neg_
    return figures, estimate


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--problem", type=int, choices=(3, 4), default=3)
    parser.add_argument(
        "--separation", type=float, default=3.5, help="the distance between the two Gaussians"
    )
    parser.add_argument("--bags", type=int, default=60)
    parser.add_argument("--bag-size", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--solver", default="alternating")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--search", action="store_true", help="also choose θ by a grid search, which is slow")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # a poor θ is meant to give a poor fit here

    for shares in SHARES:
        figures, estimates = zip(*(trial(args, shares, seed) for seed in range(args.seeds)), strict=True)
        if shares == SHARES[0]:
            header = ["Shares", "Estimated θ₊, θ₋", *figures[0]]
            print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
        cells = ["mixed" if shares is None else "{:g}, {:g}".format(*shares)]
        cells += ["{:.2f}, {:.2f}".format(*np.mean(estimates, axis=0))]
        cells += [
            "{:.1f} / {:.1f}".format(*np.mean([f[name] for f in figures], axis=0)) for name in figures[0]
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
