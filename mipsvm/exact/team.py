"""Threads that search one tree together. An idle one is given a busy one's shallowest open node."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import zip_longest

import numpy as np

from mipsvm.exact import search as compiled_search
from mipsvm.exact.boxes import NO_BOXES, Boxes, with_room
from mipsvm.exact.branching import empty_split
from mipsvm.exact.deepening import Pass
from mipsvm.exact.nodes import Node, bag_index, empty_stack, root_node
from mipsvm.exact.search import ABORT, CALLED, EXHAUSTED, LEAF, PAUSE, SIGNALS, STOPPED, TALLY, Search
from mipsvm.exact.tree import Task, Tree
from mipsvm.qp.active_set import empty_state, step_limit, steps_per_slice

STACK_BYTES = 2**30  # for the open nodes of all threads together
_FEWEST_NODES = 64  # that a thread must have room for
_SECONDS_BETWEEN_LOOKS = 0.02
# In multiplications. A pass whose whole budget is below about 0.1 s is not worth starting threads for.
_STEP_OVERHEAD, _QUICK_PASS = 4000, 5 * 10**8


class Team:
    """Searches below a node or a box, as often as asked, each time up to a cutoff."""

    def __init__(self, tree: Tree, threads: int, memory: int, boxes: Boxes = NO_BOXES) -> None:
        self._tree, self._signals = tree, np.zeros(1, SIGNALS)
        self._boxes = boxes
        threads = max(1, min(threads, memory // (_FEWEST_NODES * tree.root.saved.nbytes)))
        self._searches = [self._new_search(memory // threads) for _ in range(threads)]
        self._tasks: list[Task] = []
        self._busy, self._quick = 0, True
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

    def descend(self, decisions: Sequence[tuple[int, bool]], cutoff: float) -> tuple[Task, Node]:
        """The node in which these instances carry their bag's label or not. A search overwrites it."""
        search = self._searches[0]
        instances, carries = np.array(decisions, np.int64).reshape(-1, 2).T.copy()
        self._signals[0] = cutoff, 0, 0
        bound = compiled_search.descend(search, bag_index(search.rules)[instances], instances, carries > 0)
        return Task.of(search.node, bound), search.node

    def begin(self, root: Task, plan: Pass) -> None:
        """Set up a pass, which `resume` then carries out in as many turns as the caller likes."""
        self._quick = plan.steps * (self._tree.svm.rows.size + _STEP_OVERHEAD) <= _QUICK_PASS
        self._signals["cutoff"], self._tasks = plan.cutoff, [root]
        for search in self._searches:
            search.tally["height"], search.tally["floor"] = 0, np.inf

    def resume(
        self,
        steps: int,
        go_on: Callable[[], bool],
        errand: Callable[[], None] | None = None,
        threads: int | None = None,
    ) -> float | None:
        """Close every node whose bound reaches the cutoff, and return the least bound of a closed node.

        That is a lower bound on the root, as the closed nodes cover it. None if the steps ran out, or
        `on_leaf` or `go_on` ended the search first. One thread runs `errand` before it joins in.
        """
        searches = self._searches[: 1 if self._quick else threads]
        for resting in self._searches[len(searches) :]:
            while resting.tally["height"][0]:
                self._tasks.append(_pop_shallowest(resting))
        self._signals["stop"], self._signals["hungry"], self._busy = 0, 0, len(searches)
        for search in searches:
            search.tally["last_step"] = search.tally["steps"] + steps // len(searches)
        if self._quick:
            self._work(searches[0], errand)
        else:
            with ThreadPoolExecutor(len(searches)) as pool:
                try:
                    workers = [pool.submit(self._work, *job) for job in zip_longest(searches, [errand])]
                    while wait(workers, _SECONDS_BETWEEN_LOOKS).not_done and go_on():
                        pass
                finally:
                    self._stop(ABORT)
            for worker in workers:
                worker.result()
        if self._tasks or any(search.tally["height"][0] for search in searches):
            return None
        return min(float(search.tally["floor"][0]) for search in self._searches)

    def _new_search(self, memory: int) -> Search:
        svm, rules, root = self._tree.svm, self._tree.rules, self._tree.root.saved
        node = root_node(rules, empty_state(svm))
        stack = empty_stack(node, max(memory, node.memory.nbytes + node.state.memory.nbytes))
        # Padded, so that two threads never write to one cache line.
        tally = np.zeros(9, TALLY)[4:5]
        boxes = with_room(self._boxes)
        limits = step_limit(svm), steps_per_slice(svm)
        return Search(svm, rules, node, stack, empty_split(rules), boxes, root, self._signals, tally, *limits)

    def _work(self, search: Search, errand: Callable[[], None] | None) -> None:
        try:
            if errand:
                errand()
            while search.tally["height"][0] or self._take(search):
                while (outcome := compiled_search.run(search)) != EXHAUSTED:
                    if outcome == STOPPED or (outcome == LEAF and not self._tree.on_leaf(search.node.state)):
                        return
                    if outcome == CALLED:
                        self._give(search)
        finally:
            self._stop(PAUSE)

    def _take(self, search: Search) -> bool:
        """Wait for a node. False once every thread waits, or on a stop."""
        with self._changed:
            self._busy -= 1
            while not self._signals["stop"][0]:
                if self._tasks:
                    self._busy += 1
                    _push(search, self._tasks.pop())
                    return True
                if self._busy == 0:
                    break
                self._signals["hungry"] = 1
                self._changed.wait()
            return False

    def _give(self, search: Search) -> None:
        with self._changed:
            idle = len(self._searches) - self._busy
            if idle > len(self._tasks) and search.tally["height"][0] > 1:
                self._tasks.append(_pop_shallowest(search))
                self._changed.notify()
            self._signals["hungry"] = idle > len(self._tasks)

    def _stop(self, how: int) -> None:
        with self._changed:
            self._signals["stop"] = max(how, self._signals["stop"][0])
            self._changed.notify_all()


def _push(search: Search, task: Task) -> None:
    saved, bound = task
    search.stack.memory[: len(saved)] = saved
    search.stack.ends[1], search.stack.bounds[0], search.tally["height"] = len(saved), bound, 1


def _pop_shallowest(search: Search) -> Task:
    stack, height = search.stack, int(search.tally["height"][0])
    length, end = stack.ends[1], stack.ends[height]
    task = Task(stack.memory[:length].copy(), stack.bounds[0])
    stack.memory[: end - length] = stack.memory[length:end]
    stack.ends[:height] = stack.ends[1 : height + 1] - length
    stack.bounds[: height - 1] = stack.bounds[1:height]
    search.tally["height"] -= 1
    return task
