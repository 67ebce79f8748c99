import numpy as np
import pytest
from scipy import sparse

from mipsvm import MILSVC, Bags, read_bags
from mipsvm.study import generate


def auto(problem="theta-mi-SVM", **settings):
    return MILSVC(problem, solver="alternating", **{"theta_pos": "auto", "theta_neg": "auto"} | settings)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("shares", [(0.2, 0.0), (0.7, 0.3), (0.9, 0.6)])
def test_the_estimate_finds_planted_shares(shares, kernel):
    bags = generate(40, 10, separation=5, positive_share=shares)
    three, four = auto(3, kernel=kernel).fit(bags), auto(4, kernel=kernel).fit(bags)
    assert (three.theta_pos_, three.theta_neg_) == pytest.approx(shares, abs=0.11)
    assert (four.theta_pos_, 1 - four.theta_neg_) == pytest.approx(shares, abs=0.11)


def test_it_labels_instances_better_than_a_half_that_is_wrong():
    train, test = (
        generate(60, 10, dimension=5, separation=4, positive_share=(0.2, 0), seed=s) for s in (1, 2)
    )
    estimated, half = (
        (np.concatenate(model.fit(train).predict_instances(test)) == test.instance_labels).mean()
        for model in (auto(), auto(theta_pos=0.5, theta_neg=0.5))
    )
    assert estimated > 0.95 > 0.85 > half


def test_it_uses_bag_labels_alone_in_any_storage_and_keeps_a_given_theta():
    bags = generate(40, 10, separation=5, positive_share=(0.8, 0.3))
    wide = [sparse.csr_array(bag) @ sparse.eye_array(2, 500, format="csr") for bag in bags.to_list()]
    model = auto(theta_neg=0.4).fit(wide, bags.labels)
    assert (model.theta_pos_, model.theta_neg_) == (pytest.approx(auto().fit(bags).theta_pos_), 0.4)
    assert model.get_params()["theta_pos"] == "auto"


def test_rare_positives_in_real_text_are_not_taken_for_half(shared):
    bags = read_bags(shared / "data/mil/newsgroups/rec_sport_hockey.txt")  # 6.6% of a positive bag, else none
    model = auto(C=100, class_weight="balanced").fit(bags)
    assert max(model.theta_pos_, model.theta_neg_) < 0.1


def test_a_large_set_is_estimated_from_a_sample(monkeypatch):
    monkeypatch.setattr("mipsvm.estimators.theta._MOST_INSTANCES", 500)
    model = auto().fit(generate(120, 10, separation=5, positive_share=(0.8, 0.3)))
    assert (model.theta_pos_, model.theta_neg_) == pytest.approx((0.8, 0.3), abs=0.11)


@pytest.mark.filterwarnings("ignore:the model predicts")
@pytest.mark.parametrize(
    "bags",
    [generate(4, 5), generate(30, 5, separation=0), Bags([np.ones((2, 2))] * 20, np.arange(20) % 2)],
    ids=["few", "noise", "constant"],
)
def test_without_evidence_it_warns_and_takes_a_half(bags):
    with pytest.warns(UserWarning, match="cannot estimate theta"):
        model = auto().fit(bags)
    assert (model.theta_pos_, model.theta_neg_) == (0.5, 0.5)
