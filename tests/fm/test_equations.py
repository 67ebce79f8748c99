"""The compiled scores, gradients and steps, against the equations in double precision."""

import numpy as np
import pytest

from mipsvm.fm.adagrad import Examples, Rates, descend, empty_batch
from mipsvm.fm.equations import Rows
from mipsvm.fm.machine import Machine, unpack, zeros
from tests.fm.support import double_loop

WORDS, LENGTHS = 7, [0, 1, 2, 4, 13]
FORMS = pytest.mark.parametrize(
    ("t", "shape"),
    [(None, (3,)), (None, (17,)), (1, (10,)), (3, (20,)), (99, (2,)), (1, (1, 4)), (3, (3, 18)), (5, (5, 2))],
)


def example(t, shape):
    rng = np.random.default_rng(len(shape) + shape[-1])
    weights, factors = (0.3 * rng.standard_normal(size, np.float32) for size in (WORDS, (WORDS, *shape)))
    words = rng.permutation(sum(LENGTHS)).astype(np.uint32) % WORDS
    rows = Rows(np.cumsum([0, *LENGTHS]), words, rng.uniform(-1, 1, len(words)).astype(np.float32))
    signs = rng.choice([-1.0, 1.0], len(LENGTHS))
    return Machine(0.25, weights, factors, t), Examples(rows, signs, rng.uniform(0.5, 2, len(LENGTHS)))


def direct_scores(machine, rows):
    words, values = (np.split(part, rows.starts[1:-1]) for part in (rows.words, rows.values))
    return np.array([double_loop(machine, *row) for row in zip(words, values, strict=True)])


def flat(machine):
    return np.r_[machine.bias, machine.weights, machine.factors.ravel()].astype(float)


def one_step(machine, examples, rates, start):
    """The model and the sums of squares after one batch of all rows, and its loss."""
    (model, form), (squares, _) = machine.pack(), zeros(machine.factors.shape, machine.t)
    for part in squares:
        part[:] = start
    order, batch = np.arange(len(LENGTHS)), empty_batch(model, sum(LENGTHS))
    loss = descend(model, squares, form, examples, order, len(order), rates, batch)
    return *(flat(unpack(part, machine.factors.shape, machine.t)) for part in (model, squares)), loss


@FORMS
def test_scores_equal_the_double_loop(t, shape):
    machine, (rows, _, _) = example(t, shape)
    assert machine.scores(rows) == pytest.approx(direct_scores(machine, rows), abs=1e-5)


@FORMS
def test_a_step_is_adagrad_on_the_finite_differences_of_the_objective(t, shape):
    machine, examples = example(t, shape)
    rows, signs, weights = examples
    occurrences = np.bincount(rows.words, minlength=WORDS + 1)

    def loss(point):
        moved = Machine(point[0], point[1 : WORDS + 1], point[WORDS + 1 :].reshape(WORDS, *shape), t)
        return weights @ np.logaddexp(0, -signs * direct_scores(moved, rows))

    def objective(point):
        return (
            loss(point)
            + 0.7 / 2 * (point[1 : WORDS + 1] ** 2).sum()
            + 0.2 / 2 * (point[WORDS + 1 :] ** 2).sum()
        )

    point = flat(machine)
    slopes = np.array([objective(point + h) - objective(point - h) for h in 1e-5 * np.eye(len(point))]) / 2e-5
    rates = Rates(*np.float32([0.5, 0.7, 0.2]), (1 / np.maximum(occurrences, 1)).astype(np.float32))
    after, squares, reported = one_step(machine, examples, rates, start=1)
    assert reported == pytest.approx(loss(point), rel=1e-5)
    assert squares == pytest.approx(1 + slopes**2, rel=1e-4)
    assert (point - after) * np.sqrt(squares) / 0.5 == pytest.approx(slopes, abs=2e-5)


def test_the_running_sum_of_a_very_long_text_does_not_drift():
    rng = np.random.default_rng(0)
    factors, words = (
        rng.standard_normal((50, 10), np.float32),
        rng.integers(50, size=200_000, dtype=np.uint32),
    )
    rows = Rows(np.array([0, len(words)]), words, np.ones(len(words), np.float32))
    terms = factors[words].astype(float)
    expected = sum((terms[:-distance] * terms[distance:]).sum() for distance in range(1, 6))
    assert Machine(0.0, np.zeros(50, np.float32), factors, 5).scores(rows) == pytest.approx(
        expected, rel=1e-3
    )
