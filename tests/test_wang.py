"""The script of the factorization machines' tables, on made-up reviews."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.fm.support import by_word, planted


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "docs" / "examples")
    return import_module


def test_each_review_is_tested_once_and_never_by_a_model_that_saw_it(example):
    wang = example("wang")
    folds = list(wang.folds_of(wang.Data(list(range(200)), np.arange(200) % 2), seed=0))
    assert sorted(text for _, _, test in folds for text in test.texts) == list(range(200))
    for parts in folds:
        assert [len(part.texts) for part in parts] == [140, 20, 40]
        assert len({text for part in parts for text in part.texts}) == 200


def test_the_table_is_measured_once_and_then_read_back(example, tmp_path, monkeypatch, capsys):
    wang = example("wang")
    monkeypatch.setattr(wang, "PER_CLASS", 100)
    texts, labels = planted(300, 0, by_word)
    pd.DataFrame({"text": texts, "label": 2 * labels - 1}).to_csv(tmp_path / "cellphone.csv.gz")
    (tmp_path / "snippets").mkdir()
    lines = [f"{text}\t{label}\n" for text, label in zip(*planted(50, 1, by_word), strict=True)]
    (tmp_path / "snippets" / "amazon_cells_labelled.txt").write_text("".join(lines))
    results = tmp_path / "rows.jsonl"
    flags = [str(tmp_path), "--domains=cellphone", "--models=PFM,LR-BoW,SVM-Poly", f"--results={results}"]

    wang.main(flags)
    table = capsys.readouterr().out
    wang.main(flags)
    assert capsys.readouterr() == (table, "")
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    assert [row["snippets"]["accuracy"] > 0.9 for row in rows] == [True] * 3
