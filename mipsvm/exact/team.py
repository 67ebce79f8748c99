"""Threads that search one tree together. An idle one is given a busy one's shallowest open node."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import zip_longest

import numpy as np

from mipsvm.exact import search as compiled_search
from mipsvm.exact.branching import empty_split
from mipsvm.exact.deepening import Pass
from mipsvm.exact.nodes import Stack, empty_stack, root_node
from mipsvm.exact.search import CALLED, EXHAUSTED, LEAF, SIGNALS, STOPPED, TALLY, Search
from mipsvm.heuristics.labelling import Rules
from mipsvm.qp.active_set import State, Svm, empty_state, step_limit, steps_per_slice, used_length

STACK_BYTES = 2**30  # for the open nodes of all threads together
_FEWEST_NODES = 64  # that a thread must have room for
_SECONDS_BETWEEN_LOOKS = 0.02
# In multiplications. A pass whose whole budget is below about 0.1 s is not worth starting threads for.
_STEP_OVERHEAD, _QUICK_PASS = 4000, 5 * 10**8

Task = tuple[np.ndarray, float]  # a saved node and its bound


class Team:
    """Searches the tree below one root, as often as asked, each time up to a cutoff."""

    def __init__(self, svm: Svm, rules: Rules, root: State, bound: float, threads: int) -> None:
        self._signals = np.zeros(1, SIGNALS)
        self._root: Task = np.r_[root_node(rules, root).memory, root.memory[: used_length(root)]], bound
        threads = max(1, min(threads, STACK_BYTES // (_FEWEST_NODES * self._root[0].nbytes)))
        self._searches = [self._new_search(svm, rules, threads) for _ in range(threads)]
        self._tasks: list[Task] = []
        self._busy = 0
        self._changed = threading.Condition()

    @property
    def nodes(self) -> int:
        return sum(int(search.tally["nodes"][0]) for search in self._searches)

    @property
    def steps(self) -> int:
        """The work done so far, in steps of the QP method. Unlike time, it repeats exactly."""
        return sum(int(search.tally["steps"][0]) for search in self._searches)

    def lower_cutoff(self, cutoff: float) -> None:
        self._signals["cutoff"] = min(cutoff, self._signals["cutoff"][0])

    def search(
        self,
        plan: Pass,
        errand: Callable[[], None],
        on_leaf: Callable[[State], bool],
        go_on: Callable[[], bool],
    ) -> float | None:
        """Close every node whose bound reaches the cutoff, and return the least bound of a closed node.

        That is a lower bound on the optimum, as the closed nodes cover the root. None if the plan's
        steps, `on_leaf` or `go_on` ended the search first. One thread runs `errand` before it joins in.
        """
        quick = plan.steps * (self._searches[0].svm.rows.size + _STEP_OVERHEAD) <= _QUICK_PASS
        searches = self._searches[:1] if quick else self._searches
        self._signals[0] = plan.cutoff, 0, 0
        self._tasks, self._busy = [self._root], len(searches)
        for search in searches:
            search.tally["height"], search.tally["floor"] = 0, np.inf
            search.tally["last_step"] = search.tally["steps"] + plan.steps // len(searches)
        if quick:
            self._work(searches[0], errand, on_leaf)
        else:
            with ThreadPoolExecutor(len(searches)) as pool:
                try:
                    workers = [
                        pool.submit(self._work, *job, on_leaf) for job in zip_longest(searches, [errand])
                    ]
                    while wait(workers, _SECONDS_BETWEEN_LOOKS).not_done and go_on():
                        pass
                finally:
                    self._stop()
            for worker in workers:
                worker.result()
        if self._tasks or any(search.tally["height"][0] for search in searches):
            return None
        return min(float(search.tally["floor"][0]) for search in searches)

    def _new_search(self, svm: Svm, rules: Rules, threads: int) -> Search:
        node = root_node(rules, empty_state(svm))
        stack = empty_stack(node, max(STACK_BYTES // threads, self._root[0].nbytes))
        # Padded, so that two threads never write to one cache line.
        tally = np.zeros(9, TALLY)[4:5]
        split = empty_split(rules)
        return Search(
            svm, rules, node, stack, split, self._signals, tally, step_limit(svm), steps_per_slice(svm)
        )

    def _work(
        self, search: Search, errand: Callable[[], None] | None, on_leaf: Callable[[State], bool]
    ) -> None:
        try:
            if errand:
                errand()
            while task := self._take():
                _push(search, task)
                while (outcome := compiled_search.run(search)) != EXHAUSTED:
                    if outcome == STOPPED or (outcome == LEAF and not on_leaf(search.node.state)):
                        return
                    if outcome == CALLED:
                        self._give(search)
        finally:
            self._stop()

    def _take(self) -> Task | None:
        """Wait for a node. None once every thread waits, or on a stop."""
        with self._changed:
            self._busy -= 1
            while not self._signals["stop"][0]:
                if self._tasks:
                    self._busy += 1
                    return self._tasks.pop()
                if self._busy == 0:
                    break
                self._signals["hungry"] = 1
                self._changed.wait()
            return None

    def _give(self, search: Search) -> None:
        with self._changed:
            idle = len(self._searches) - self._busy
            if idle > len(self._tasks) and search.tally["height"][0] > 1:
                self._tasks.append(_pop_shallowest(search.stack, int(search.tally["height"][0])))
                search.tally["height"] -= 1
                self._changed.notify()
            self._signals["hungry"] = idle > len(self._tasks)

    def _stop(self) -> None:
        with self._changed:
            self._signals["stop"] = 1
            self._changed.notify_all()


def _push(search: Search, task: Task) -> None:
    saved, bound = task
    search.stack.memory[: len(saved)] = saved
    search.stack.ends[1], search.stack.bounds[0], search.tally["height"] = len(saved), bound, 1


def _pop_shallowest(stack: Stack, height: int) -> Task:
    length, end = stack.ends[1], stack.ends[height]
    task = stack.memory[:length].copy(), stack.bounds[0]
    stack.memory[: end - length] = stack.memory[length:end]
    stack.ends[:height] = stack.ends[1 : height + 1] - length
    stack.bounds[: height - 1] = stack.bounds[1:height]
    return task
