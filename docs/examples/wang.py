import argparse
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from wang_baselines import baselines

from mipsvm.io.snippets import read_snippets
from mipsvm.text.tokens import tokenize

FILES = {
    "movie": ("polarity.csv.gz", "imdb_labelled.txt"),
    "cellphone": ("cellphone.csv.gz", "amazon_cells_labelled.txt"),
    "restaurant": ("restaurant.csv.gz", "yelp_labelled.txt"),
}
PER_CLASS, FOLDS = 1000, 5


@dataclass
class Data:
    """Token lists, and labels that are 0 or 1."""

    texts: list
    labels: np.ndarray

    def take(self, rows):
        return Data([self.texts[row] for row in rows], self.labels[rows])


def reviews_of(folder, domain, seed):
    table = pd.read_csv(folder / FILES[domain][0]).groupby("label").sample(PER_CLASS, random_state=seed)
    return Data([tokenize(text) for text in table["text"]], (table["label"] > 0).to_numpy(int, copy=True))


def snippets_of(folder, domain):
    texts, labels = read_snippets(folder / "snippets" / FILES[domain][1])
    return Data([tokenize(text) for text in texts], np.array(labels, dtype=int))


def folds_of(reviews, seed):
    """Five times 70% for training, 10% for validation and 20% for testing."""
    labels = reviews.labels
    for rest, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels):
        train, validation = train_test_split(rest, test_size=1 / 8, stratify=labels[rest], random_state=seed)
        yield reviews.take(train), reviews.take(validation), reviews.take(test)


def measure(fit, train, validation, test, setting=None):
    start = time.process_time()
    predict, setting = fit(train, validation, setting)
    predicted = predict(test.texts)
    return {
        "accuracy": accuracy_score(test.labels, predicted),
        "f1": f1_score(test.labels, predicted, average="macro"),
        "setting": setting,
        "cpu_seconds": round(time.process_time() - start, 1),
    }


def row_of(fit, reviews, snippets, seed):
    """One model on one domain. For the snippets it learns from all reviews, at the folds' median setting."""
    folds = [measure(fit, *fold) for fold in folds_of(reviews, seed)]
    setting = statistics.median(fold["setting"] for fold in folds)
    return {"folds": folds, "snippets": measure(fit, reviews, None, snippets, setting)}


if __name__ == "__main__":
    folder, out = Path(sys.argv[1]), Path(sys.argv[2])
    done = {(r["domain"], r["model"]) for r in map(json.loads, out.read_text().splitlines() if out.exists() else [])}
    for domain in reversed(FILES):
        reviews, snippets = reviews_of(folder, domain, 0), snippets_of(folder, domain)
        for name, fit in baselines(reviews.texts, 0).items():
            if (domain, name) not in done:
                row = {"domain": domain, "model": name, "seed": 0, **row_of(fit, reviews, snippets, 0)}
                with out.open("a") as file:
                    print(json.dumps(row), file=file)
