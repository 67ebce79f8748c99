from itertools import combinations

import numpy as np
import pytest

from mipsvm import InputError
from mipsvm.fm import CFMClassifier, FMClassifier, PFMClassifier
from tests.fm.support import KINDS, by_pair, planted

TEXTS, LABELS = planted(1000, 0, by_pair)


@pytest.fixture(scope="module")
def models():
    return {kind: kind(threads=1, max_epochs=30).fit(TEXTS, LABELS) for kind in KINDS}


@pytest.mark.parametrize("text", ["A hard, hard zzz case w1 w2 w3 w4 soft", "hard", "zzz", ""])
@pytest.mark.parametrize("kind", KINDS)
def test_the_terms_add_up_to_the_score(models, kind, text):
    explanation, (score,) = models[kind].explain(text), models[kind].decision_function([text])
    totals = [explanation.score, *(explanation.table(top).contribution.sum() for top in (None, 2))]
    assert totals == pytest.approx([score] * 3, abs=1e-4)


def test_the_planted_pair_leads_the_table_and_the_heat_map(models):
    explanation = models[PFMClassifier].explain("w1 hard w2 screen")
    first = explanation.table().iloc[0]
    assert first.tolist()[:5] == ["pair", "hard", "screen", 1, 2]
    cells = explanation.heat_map().axes[0].collections[0].get_array()
    assert cells[3, 1] == first.contribution == cells.min() < 0
    assert cells.diagonal().tolist() == explanation.words.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_the_heat_map_of_a_long_text_shows_the_part_that_matters(models, kind, tmp_path):
    figure = (
        models[kind]
        .explain([*TEXTS[0].replace("hard", "").split()[:3], *["$\\x{$"] * 300, "hard", "case"])
        .heat_map()
    )
    figure.savefig(tmp_path / "map.png", dpi=30)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert len(labels) <= 40
    assert {"hard", "case"} <= set(labels)


def test_an_interaction_is_the_product_of_two_factors_within_reach(models):
    pfm, cfm = models[PFMClassifier], models[CFMClassifier]
    hard, case = (pfm.factors_[pfm.vocabulary_[word], 2] for word in ("hard", "case"))
    assert pfm.interaction("Hard", "case", 3) == pytest.approx(hard @ case)
    assert cfm.interaction("hard", "case") > 0 > cfm.interaction("hard", "screen", 5)
    assert pfm.interaction("hard", "case", 6) == cfm.interaction("hard", "case", 6) == 0
    for arguments, message in (("hard", "case"), "distance"), (("hard", "zzz", 1), "does not know"):
        with pytest.raises(InputError, match=message):
            pfm.interaction(*arguments)


@pytest.mark.parametrize("texts", [None, TEXTS[:5]])
@pytest.mark.parametrize("kind", KINDS)
def test_the_strongest_pairs_are_those_of_trying_all(models, kind, texts):
    model = models[kind]
    if texts is None:
        distances = range(1, 6) if kind is PFMClassifier else [1]
        pairs = {(*pair, distance) for pair in combinations(model.vocabulary_, 2) for distance in distances}
    else:
        pairs = {
            (*sorted([a, b]), j - i if kind is PFMClassifier else 1)
            for text in texts
            for (i, a), (j, b) in combinations(enumerate(text.split()), 2)
            if a != b and (kind is FMClassifier or j - i <= 5)
        }
    expected = sorted((model.interaction(*pair) for pair in pairs), key=abs, reverse=True)[:25]
    assert model.strongest_pairs(25, texts).interaction.to_numpy() == pytest.approx(np.array(expected))
