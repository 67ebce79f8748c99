"""How much the pair terms matter on real reviews: their share of the score, and the loss without them.

    python benchmarks/fm_pairs.py REVIEWS... [--per-class N]

Each file has the columns text and label. The figures are from a fifth that training never sees.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from mipsvm.fm.classifiers import CLASSIFIERS

# A penalty under which no factor grows.
LINEAR = 1e4


def figures(model, train, test):
    def loss(model):
        return log_loss(test["label"], model.predict_proba(test["text"]))

    linear = clone(model).set_params(l2_factors=LINEAR).fit(train["text"], train["label"])
    model.fit(train["text"], train["label"])
    scores, whole = model.decision_function(test["text"]), loss(model)
    model.factors_[:] = 0
    share = (scores - model.decision_function(test["text"])).std() / scores.std()
    return f"{share:.2f} | {whole:.3f} | {loss(model):.3f} | {loss(linear):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reviews", type=Path, nargs="+")
    parser.add_argument("--per-class", type=int, default=1000)
    args = parser.parse_args()
    print("| Reviews | Model | Pair share | Loss | Pairs zeroed | Trained without pairs |")
    print("| --- " * 6 + "|")
    for path in args.reviews:
        table = pd.read_csv(path).groupby("label").sample(args.per_class, random_state=0)
        train, test = train_test_split(table, test_size=0.2, stratify=table["label"], random_state=0)
        for name, kind in CLASSIFIERS.items():
            cells = figures(kind(threads=1), train, test)
            print(f"| {path.name.partition('.')[0]} | {name.upper()} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
