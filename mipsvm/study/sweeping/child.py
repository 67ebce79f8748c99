"""The process in which solvers run. It reads requests from its parent and answers each with a run.

The pickles here pass between our own processes only, and are never stored.
"""

import faulthandler
import os
import pickle
import queue
import threading
import time
from typing import IO, Any

import numpy as np

from mipsvm.bags import Bags
from mipsvm.errors import InputError, SolverError
from mipsvm.heuristics import user
from mipsvm.objective import bag_scores
from mipsvm.problem import bag_quotas
from mipsvm.result import Result
from mipsvm.solving import solve
from mipsvm.study.scoring import scores_at
from mipsvm.study.sweeping.pools import patience

_LABEL_SIGNS = np.array(["0", "+", "-"])


def serve() -> None:
    # The pipes move aside, so that a solver that prints or reads cannot disturb them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while True:
        pickle.dump(_run(*inbox.get()), answers)
        answers.flush()


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """End the process as soon as the parent is gone, even in the middle of a solve."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _run(data: bytes, packed_solver: bytes, options: dict[str, Any]) -> dict[str, Any]:
    start = time.perf_counter()
    try:
        problem, held_out = pickle.loads(data)
        solver = pickle.loads(packed_solver)
        if not isinstance(solver, str):
            user.prepare(problem)
            # A watchdog in C, which needs no GIL. Our own solvers keep their time limit.
            with open(os.devnull, "w") as nowhere:
                faulthandler.dump_traceback_later(patience(options["time_limit"]), exit=True, file=nowhere)
                try:
                    result = solve(problem, solver, threads=1, **options)
                finally:
                    faulthandler.cancel_dump_traceback_later()
        else:
            result = solve(problem, solver, threads=1, **options)
        return _measures(result) | _accuracies(result, held_out)
    except BaseException as error:
        cause = (
            str(error) if isinstance(error, InputError | SolverError) else f"{type(error).__name__}: {error}"
        )
        return {"status": "error", "error": " ".join(cause.split()), "seconds": time.perf_counter() - start}


def _measures(result: Result) -> dict[str, Any]:
    measures = {
        name: getattr(result, name) for name in ("status", "objective", "lower_bound", "seconds", "nodes")
    }
    return measures | {"labels": "".join(_LABEL_SIGNS[result.labels])}


def _accuracies(result: Result, bags: Bags | None) -> dict[str, float]:
    if bags is None:
        return {}
    problem, scores = result.problem, scores_at(result, bags.features)
    quotas = bag_quotas(problem.name, bags.sizes, problem.theta_pos, problem.theta_neg)
    found = {"bag_accuracy": np.mean((bag_scores(scores, bags.bag_index, quotas) > 0) == (bags.labels > 0))}
    if bags.instance_labels is not None:
        found["instance_accuracy"] = np.mean((scores >= 0) == (bags.instance_labels > 0))
    return {name: float(share) for name, share in found.items()}


if __name__ == "__main__":
    serve()
