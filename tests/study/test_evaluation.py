import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from mipsvm import MILSVC, Bags, InputError
from mipsvm.study import evaluate, generate

BAGS = generate(30, 4, separation=2, seed=3)
QUICK = {"solver": "alternating", "threads": 1}


def sklearn_metrics(labels, scores):
    return (
        accuracy_score(labels > 0, scores > 0),
        f1_score(labels > 0, scores > 0),
        roc_auc_score(labels, scores),
    )


def test_the_figures_are_scikit_learns_on_bags_that_were_held_out():
    evaluation = evaluate(BAGS, "MI-SVM", C=2, folds=3, **QUICK)
    assert sorted(bag for fold in evaluation.folds for bag in fold.test_bags) == BAGS.ids.tolist()
    for fold in evaluation.folds:
        held_out = np.isin(BAGS.ids, fold.test_bags)
        model, test = MILSVC("MI-SVM", C=2, **QUICK).fit(BAGS.subset(~held_out)), BAGS.subset(held_out)
        assert fold.bags == pytest.approx(sklearn_metrics(test.labels, model.decision_function(test)))
        scores = np.concatenate(model.decision_function_instances(test))
        assert fold.instances == pytest.approx(sklearn_metrics(test.instance_labels, scores))
    assert evaluation.bags.auc == pytest.approx(np.mean([fold.bags.auc for fold in evaluation.folds]))


def test_the_search_never_sees_the_test_bags(monkeypatch):
    seen, fit, ticks = [], MILSVC.fit, []
    monkeypatch.setattr(MILSVC, "fit", lambda self, bags: seen.append(set(bags.ids)) or fit(self, bags))
    evaluation = evaluate(BAGS, C=[1, 10], folds=2, on_fit=lambda *tick: ticks.append(tick), **QUICK)
    assert ticks == [(done, 14) for done in range(1, 15)]
    for fold, trained in zip(evaluation.folds, (seen[:7], seen[7:]), strict=True):
        assert set().union(*trained).isdisjoint(fold.test_bags)


def test_the_search_passes_over_a_gamma_that_only_memorises():
    easy = generate(24, 3, separation=6)
    folds = evaluate(easy, kernel="rbf", C=10, gamma=[1e6, 0.1], folds=2, **QUICK).folds
    assert [fold.gamma for fold in folds] == [0.1, 0.1]


def test_a_tie_goes_to_the_smaller_c():
    easy = generate(24, 3, separation=30, positive_share=(1, 0))
    assert {fold.C for fold in evaluate(easy, C=[100, 1, 10], folds=2, **QUICK).folds} == {1}


@pytest.mark.parametrize("read_as", ["musk", "other"])
def test_a_fitted_model_is_scored_for_its_own_positive_class(read_as):
    rows = np.random.default_rng(0).permutation(BAGS.n_instances)
    words = np.where(BAGS.labels > 0, "musk", "other")
    shuffled = Bags(
        BAGS.features[rows],
        words[BAGS.bag_index][rows],
        BAGS.bag_index[rows],
        positive=read_as,
        instance_labels=np.where(BAGS.instance_labels > 0, "musk", "other")[rows],
    )
    model = MILSVC(positive="musk", **QUICK).fit(BAGS.to_list(), words)
    evaluation = evaluate(shuffled, model=model)
    assert evaluation.bags == pytest.approx(sklearn_metrics(BAGS.labels, -model.decision_function(BAGS)))
    assert evaluation.instances == pytest.approx(sklearn_metrics(BAGS.instance_labels, model.result_.scores))


def test_one_class_has_an_accuracy_but_no_auc():
    metrics = evaluate(BAGS.subset(BAGS.labels > 0), model=MILSVC(**QUICK).fit(BAGS)).bags
    assert metrics.accuracy > 0.5
    assert np.isnan(metrics.auc)


def test_ctrl_c_keeps_the_finished_folds():
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    evaluation = evaluate(BAGS, C=1, on_fit=interrupt, **QUICK)
    assert (evaluation.interrupted, len(evaluation.folds)) == (True, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 16}, "at most 15"),
        ({"folds": 1}, "from 2"),
        ({"C": []}, "at least one"),
        ({"C": [1, -1]}, "above 0"),
        ({"model": MILSVC(), "C": 1}, "C has no effect"),
        ({"model": MILSVC()}, "fitted"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(BAGS, **settings)
