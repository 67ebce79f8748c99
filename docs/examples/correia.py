"""The experiments of Correia, Trancoso and Raj on θ-MIL, from raw reviews. docs/reviews.md has the results.

    python docs/examples/correia.py tables polarity.csv.gz
    python docs/examples/correia.py excess polarity.csv.gz
    python docs/examples/correia.py bag-size movie.csv.gz

The corpus has the columns movie, label and text, with a label for each review. Each split's vectors and each
finished figure are kept in the folder --cache, and a second run goes on from there.
"""

import argparse
import itertools
import json
import sys
import warnings
import zlib
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedKFold

from mipsvm import MILSVC, Bags, InputError, Problem, fit_labels, read_texts
from mipsvm.io.atomic import atomic_write
from mipsvm.options import HEURISTICS, PROBLEMS
from mipsvm.study import compare, evaluate
from mipsvm.study.excess import TIE
from mipsvm.text import Doc2Vec


class Split:
    """One split of the movies, with vectors from a Doc2Vec that has seen the training movies alone."""

    def __init__(self, corpus, seed, args):
        self.corpus, self.seed, self.args = corpus, seed, args
        texts = corpus["any"]
        self.is_training = np.random.default_rng(seed).permutation(len(texts)) >= round(len(texts) / 4)
        mark = zlib.crc32("\0".join(texts.texts).encode(), zlib.crc32(self.is_training.tobytes()))
        self.name = f"{args.architecture}-{seed}-{mark:08x}"

    @cached_property
    def vectors(self):
        path, texts = self.args.cache / f"{self.name}.npy", self.corpus["any"]
        if not path.exists():
            embedder = Doc2Vec(self.args.architecture, seed=self.seed, verbose=True)
            vectors = embedder.fit(texts.subset(self.is_training).texts).transform(texts.texts)
            with atomic_write(path, "wb") as file:
                np.save(file, vectors)
        return np.load(path)

    def bags(self, rule):
        """The training and the test movies, labelled by this rule."""
        bags = self.corpus[rule].with_vectors(self.vectors)
        return bags.subset(self.is_training), bags.subset(~self.is_training)

    def kept(self, key, measure):
        """The result of `measure`, which runs only if no earlier run left it under this key."""
        path = self.args.cache / f"{self.name}-{zlib.crc32(repr(key).encode()):08x}.json"
        if not path.exists():
            print(f"split {self.seed}: {key[0]}", file=sys.stderr)
            figures = measure()
            with atomic_write(path) as file:
                json.dump(figures, file)
        return json.loads(path.read_text())


def singletons(bags, labels):
    """Bags of one review each, on which every problem is the ordinary SVM."""
    return Bags(bags.features, labels, np.arange(bags.n_instances), instance_labels=bags.instance_labels)


def inherited(bags):
    return singletons(bags, bags.labels[bags.bag_index])


def percent(values):
    """The mean ± the standard deviation."""
    spread = f" ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    return f"{100 * np.mean(values):.1f}{spread}"


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, cells)), "|")


# Tables 1 and 2

# C, γ as a multiple of "scale", and the weight of the negative class.
GRID = tuple(itertools.product((0.5, 1, 4), (0.25, 1), (1, 2, 3)))
# The paper's accuracy on training reviews, on test movies and on test reviews.
PAPER = {
    "supervised SVM": (95.85, None, 86.85),
    "mi-SVM": (89.12, 83.03, 84.30),
    "MI-SVM": (89.20, 82.31, 85.74),
    "theta-mi-SVM": (91.06, 82.61, 76.94),
    "theta-MI-SVM": (91.62, 83.33, 82.89),
}


class Method(NamedTuple):
    """It trains on the "bags'" labels, on those "inherited" by each review, or on the "true" ones."""

    problem: str
    labels: str = "bags'"
    grid: tuple = GRID
    by_size: bool = False  # a positive bag weighs 1 / its size
    seconds: float | None = None  # of local-search; None for alternating

    @property
    def rule(self):
        return "majority" if self.problem.startswith("theta") else "any"

    def fit(self, bags, setting):
        C, factor, weight = setting
        if self.labels != "bags'":
            bags = inherited(bags) if self.labels == "inherited" else singletons(bags, bags.instance_labels)
        model = MILSVC(
            self.problem,
            C=C,
            kernel="rbf",
            gamma=factor * Problem(bags).kernel.gamma,
            class_weight=weight if weight == "balanced" else {-1: weight},
            solver="local-search" if self.seconds else "alternating",
            time_limit=self.seconds or np.inf,
            threads=1,
        )
        return model.fit(
            bags, bags.labels, np.where(bags.labels > 0, 1 / bags.sizes, 1) if self.by_size else None
        )

    def choose(self, train, seed):
        """The setting of the best 3-fold accuracy on the training movies; if supervised, on their reviews."""

        def accuracy(setting, inner, held_out):
            bags = train.subset(held_out)
            bags = singletons(bags, bags.instance_labels) if self.labels == "true" else bags
            return self.fit(train.subset(inner), setting).score(bags, bags.labels)

        folds = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(train.labels, train.labels))
        return max(self.grid, key=lambda setting: sum(accuracy(setting, *fold) for fold in folds))

    def measure(self, split):
        train, test = split.bags(self.rule)
        # local-search gets the problem that was chosen for alternating, so that their objectives compare.
        chooser = self._replace(seconds=None, problem="mi-SVM" if self.labels == "true" else self.problem)
        setting = self.grid[0]
        if len(self.grid) > 1:
            setting = split.kept(
                (f"search for {chooser.problem}", chooser), partial(chooser.choose, train, split.seed)
            )
        model = self.fit(train, setting)
        on_train, on_test = evaluate(train, model=model), evaluate(test, model=model)
        figures = {
            "setting": setting,
            "train movies": on_train.bags.accuracy,
            "train reviews": on_train.instances.accuracy,
            "test movies": on_test.bags.accuracy,
            "test reviews": on_test.instances.accuracy,
            "AUC": on_test.instances.auc,
            "objective": model.result_.objective,
        }
        return figures | (diagnosis(model, train, test) if self[:2] == ("mi-SVM", "bags'") else {})


def diagnosis(model, train, test):
    """Why mi-SVM errs. This looks at the reviews' labels, after the model is final."""
    scores = model.decision_function(singletons(test, test.instance_labels))
    false_rate, true_rate, _ = roc_curve(test.instance_labels, scores)
    share = np.mean(test.instance_labels > 0)
    return {
        "inherited positive": np.mean(train.labels[train.bag_index] > 0),
        "truly positive": np.mean(train.instance_labels > 0),
        "labelled positive": np.mean(model.result_.labels > 0),
        "predicted positive": np.mean(scores > 0),
        "best threshold": np.max(share * true_rate + (1 - share) * (1 - false_rate)),
        "true objective": fit_labels(model.result_.problem, train.instance_labels).objective,
    }


def tables(splits, args):
    def measure(name, method):
        runs = [split.kept((name, method), partial(method.measure, split)) for split in splits]
        return {figure: [run[figure] for run in runs] for figure in runs[0]}

    for number, problems in (1, PROBLEMS[:2]), (2, PROBLEMS[2:]):
        methods = {"supervised SVM": Method(problems[0], "true")} | {p: Method(p) for p in problems}
        if not args.brief:
            methods["SVM on the movies' labels"] = Method(problems[0], "inherited")
            methods |= {f"{p}, `local-search`": Method(p, seconds=args.time_limit) for p in problems}
        columns = "train movies", "train reviews", "test movies", "test reviews"
        rows = []
        for name, method in methods.items():
            figures, published = measure(name, method), (None, *PAPER.get(name, [None] * 3))
            pairs = zip(columns, published, strict=True)
            cells = [
                percent(figures[column]) + (f" ({paper:.2f})" if paper else "") for column, paper in pairs
            ]
            rows.append([name, *cells, f"{np.mean(figures['objective']):.1f}"])
        title = f"Table {number}: {method.rule} labels; the paper's figures are in brackets"
        print_table(title, ["Model", *map(str.capitalize, columns), "Objective"], rows)
    if not args.brief:
        remedies(measure, args)


def remedies(measure, args):
    plain = Method("mi-SVM", grid=((1, 1, 1),))
    methods = {
        "C = 1, no weights": plain,
        "the same, by `local-search`": plain._replace(seconds=args.time_limit),
        "C = 1, balanced weights": plain._replace(grid=((1, 1, "balanced"),)),
        "mi-SVM": Method("mi-SVM"),
        "also 1 / size on positive bags": Method("mi-SVM", by_size=True),
    }
    shares = "labelled positive", "predicted positive", "test movies", "test reviews", "AUC", "best threshold"
    rows = []
    for name, method in methods.items():
        figures = measure(name, method)
        objectives = [f"{np.mean(figures[key]):.1f}" for key in ("objective", "true objective")]
        cells = [f"{100 * np.mean(figures[share]):.1f}" for share in shares]
        rows.append([name.replace("mi-SVM", "C, γ and class weight searched"), *cells, *objectives])
    title = "mi-SVM: of the training reviews, {:.1%} are positive and {:.1%} lie in positive bags".format(
        *(np.mean(figures[key]) for key in ("truly positive", "inherited positive"))
    )
    print_table(title, ["Setting", *shares, "objective", "objective of the true labels"], rows)


# Accuracy against bag size

MOVIE_SIZES, REGROUPED_SIZES = (1, 2, 4, 8, 16), (5, 10, 20, 50)
SHARES = (0.8, 0.2), (0.4, 0.0), (1.0, 0.6)  # of positive reviews, in positive and in negative bags


def cut_movies(bags, size, rng, args):
    """The movies with many reviews, each cut down to `size` of them. A movie keeps the label of them all."""
    large = bags.subset(bags.sizes >= max(MOVIE_SIZES))
    rows = np.concatenate([rng.permutation(members)[:size] for members in large.members])
    bag = large.bag_index[rows]
    return Bags(large.features[rows], large.labels, bag, instance_labels=large.instance_labels[rows])


def regrouped(shares, bags, size, rng, args):
    """Bags with exactly these shares of positive reviews, drawn without regard to the movies."""
    labels = np.resize([1, -1], args.reviews // size)
    counts = np.round(np.where(labels > 0, *shares) * size)
    is_positive = (np.arange(size) < counts[:, None]).ravel()
    rows = np.empty(len(is_positive), dtype=int)
    for sign, places in (1, is_positive), (-1, ~is_positive):
        rows[places] = rng.choice(np.flatnonzero(bags.instance_labels == sign), places.sum(), replace=False)
    bag = np.repeat(np.arange(len(labels)), size)
    return Bags(bags.features[rows], labels, bag, instance_labels=bags.instance_labels[rows])


def size_trial(split, group, size, repeat, args):
    """For each model, its accuracy on test reviews and test bags; and the estimated θ₊ and θ₋ of (3)."""
    rng = np.random.default_rng([repeat, size])
    train, test = (group(bags, size, rng, args) for bags in split.bags("majority"))
    settings = {"kernel": args.kernel, "class_weight": "balanced", "solver": "alternating", "threads": 1}
    new = partial(MILSVC, **settings, time_limit=np.inf, seed=repeat)
    models = {"SVM on the bags' labels": new(3).fit(inherited(train))}
    for problem, theta in itertools.product(PROBLEMS[2:], (0.5, "auto")):
        models[f"{problem}, θ {theta}"] = new(problem, theta_pos=theta, theta_neg=theta).fit(train)
    scores = {name: evaluate(test, model=model) for name, model in models.items()}
    estimate = models["theta-mi-SVM, θ auto"]
    figures = {name: [100 * s.instances.accuracy, 100 * s.bags.accuracy] for name, s in scores.items()}
    return figures | {"Estimated θ₊, θ₋": [estimate.theta_pos_, estimate.theta_neg_]}


def bag_size(splits, args):
    movies = splits[0].corpus["majority"]
    positive = np.bincount(movies.bag_index, movies.instance_labels > 0) / movies.sizes
    minority, rows = np.minimum(positive, 1 - positive), []
    for low, high in itertools.pairwise([*MOVIE_SIZES, movies.sizes.max() + 1]):
        if (chosen := (low <= movies.sizes) & (movies.sizes < high)).any():
            shares = (np.mean(values[chosen]) for values in (movies.labels > 0, minority > 0, minority))
            rows.append([f"{low} to {high - 1}", chosen.sum(), *map("{:.0%}".format, shares)])
    print_table("The movies", ["Reviews", "Movies", "Positive", "Mixed", "Reviews in the minority"], rows)

    studies = [("Real movies", cut_movies, MOVIE_SIZES)]
    studies += [(f"Shares {a:g} and {b:g}", partial(regrouped, (a, b)), REGROUPED_SIZES) for a, b in SHARES]
    for title, group, sizes in studies:
        rows = []
        for size in sizes:
            runs = [
                split.kept(
                    (f"{title}, size {size}", repeat, args.reviews, args.kernel),
                    partial(size_trial, split, group, size, repeat, args),
                )
                for split, repeat in itertools.product(splits, range(args.repeats))
            ]
            *accuracies, thetas = (np.mean([run[name] for run in runs], axis=0) for name in runs[0])
            cells = ["{:.1f} / {:.1f}".format(*pair) for pair in accuracies]
            rows.append([size, *cells, "{:.2f}, {:.2f}".format(*thetas)])
        print_table(f"{title}: accuracy on test reviews / test bags", ["Size", *runs[0]], rows)


# The heuristics' excess over the optimum


def excess_trial(split, problem, C, sample, args):
    train, _ = split.bags(Method(problem).rule)
    bags = train.subset((train.sizes >= 2) & (train.sizes <= 5)).sample(args.bags, sample)
    rows = compare(bags, problem, C=C, kernel="rbf", threads=1, time_limit=args.time_limit).rows
    return {"reviews": bags.n_instances, "proved": rows[0].proved} | {row.solver: row.excess for row in rows}


def excess(splits, args):
    rows = []
    for problem, C in itertools.product(PROBLEMS, (1, 10)):
        runs = [
            split.kept(
                (f"{problem}, C = {C}", sample, args.bags, args.time_limit),
                partial(excess_trial, split, problem, C, sample, args),
            )
            for split, sample in itertools.product(splits, range(args.samples))
        ]
        proved = [run for run in runs if run["proved"]]
        cells = [
            problem,
            C,
            f"{np.mean([run['reviews'] for run in runs]):.0f}",
            f"{len(proved)} of {len(runs)}",
        ]
        for solver in HEURISTICS:
            values = np.array([run[solver] for run in proved] or [np.nan])
            cells += [np.sum(values <= TIE), f"{values.mean():.1%} / {values.max():.1%}"]
        rows.append(cells)
    columns = [
        f"`{solver}`: {figure}" for solver in HEURISTICS for figure in ("optimal", "mean / worst excess")
    ]
    print_table(
        "Excess over the optimum, where it is proved", ["Problem", "C", "Reviews", "Proved", *columns], rows
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True, metavar="{tables,bag-size,excess}")

    def add(name, run, splits):
        command = commands.add_parser(name, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
        command.set_defaults(run=run)
        command.add_argument("corpus", type=Path)
        command.add_argument("--splits", type=int, default=splits, help="each trains a Doc2Vec")
        command.add_argument("--architecture", choices=("dbow", "dm"), default="dbow", help="of Doc2Vec")
        command.add_argument("--cache", type=Path, default=Path("correia-cache"), help="for finished work")
        return command.add_argument

    flag = add("tables", tables, splits=10)
    flag("--time-limit", type=float, default=5.0, help="seconds for each fit of local-search")
    flag("--brief", action="store_true", help="only the rows that the paper has")
    flag = add("bag-size", bag_size, splits=1)
    flag("--repeats", type=int, default=3, help="draws of the bags")
    flag("--reviews", type=int, default=3000, help="in the regrouped training bags, and in the test bags")
    flag("--kernel", default="rbf", help="of all models")
    flag = add("excess", excess, splits=1)
    flag("--samples", type=int, default=10, help="for each problem and C")
    flag("--bags", type=int, default=8, help="movies in a sample")
    flag("--time-limit", type=float, default=60.0, help="seconds for each solve")
    return parser.parse_args()


def main():
    args = parse_arguments()
    warnings.simplefilter("ignore", UserWarning)  # a search is meant to meet poor settings
    try:
        corpus = {rule: read_texts(args.corpus, bag_rule=rule) for rule in ("any", "majority")}
        args.cache.mkdir(parents=True, exist_ok=True)
        args.run([Split(corpus, seed, args) for seed in range(args.splits)], args)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
