import numpy as np
import pytest

from mipsvm import Bags, read_bags
from mipsvm.io.bag_files import write_bags

IDS, FEATURES = ["=1+1", 'A "Film", Too', "007", "Amélie"], np.arange(8).reshape(4, 2) / 8


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [(["yes", "no"], None, ("no", "yes")), (["good", "bad"], "good", (-1, 1)), ([0, 1], 0, (-1, 1))],
)
def test_ids_and_the_positive_side_survive_the_file(tmp_path, labels, positive, classes):
    write_bags(Bags(FEATURES, labels * 2, IDS, positive=positive), tmp_path / "b.csv")
    bags = read_bags(tmp_path / "b.csv")
    assert (bags.ids.tolist(), bags.labels.tolist(), bags.classes) == (IDS, [1, -1, 1, -1], classes)
    assert (bags.features == FEATURES).all()
    assert '"\'=1+1"' in (tmp_path / "b.csv").read_text("utf-8")
