"""A best-first search on semidefinite bounds, whose subtrees the tree of labels finishes.

An iteration soon gets within a thousandth of its limit, but a proof needs a millionth. So every node is
first given to the tree of labels for a short while, which closes small ones exactly.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from mipsvm.exact import team
from mipsvm.exact.deepening import Pass
from mipsvm.exact.incumbent import Incumbent
from mipsvm.exact.sdp.cost import cost_of
from mipsvm.exact.sdp.relaxation import SLICE, Relaxation
from mipsvm.exact.sdp.splitting import Iterate
from mipsvm.exact.team import Team
from mipsvm.exact.tree import Filler, Tree
from mipsvm.monitor import library_threads

RELAXATION_BYTES = 4 * 2**30  # for the nodes at hand, together
_START_BYTES = 2**30  # for the warm starts of the open nodes. Beyond it, nodes start cold
_TREE_ITERATIONS = 30  # the tree of labels gets the work of this many iterations at each node
# A node is split once a slice closes less than this share of its gap. All others build on the root.
_ROOT_SHARE, _NODE_SHARE = 0.003, 0.05
_FILLER_SHARE = 0.1  # of a turn: the pieces in which idle threads are lent out


def compile_frontier(tree: Tree) -> None:
    """Run each compiled function that only this search needs, so that no solve is timed compiling it."""
    _, node = Team(tree, 1, 0).descend((), math.inf)
    once = iter([True, False])
    Relaxation(tree.svm, tree.rules, node, 1.0).advance(1.0, lambda: next(once))


class Branch(NamedTuple):
    """An open node: what was decided on the way to it, and its parent's last iterate."""

    bound: float
    number: int  # breaks ties
    decisions: tuple[tuple[int, bool], ...]
    start: Iterate | None

    @property
    def memory(self) -> int:
        """Its half of the start, which its sibling shares."""
        return 0 if self.start is None else self.start.columns.nbytes + self.start.products.nbytes // 2


class Frontier:
    """Open nodes by their bounds. In each turn, every thread raises the bound of one of the lowest."""

    def __init__(self, tree: Tree, incumbent: Incumbent, threads: int, go_on: Callable[[], bool]) -> None:
        self._incumbent, self._threads, self._numbers = incumbent, threads, itertools.count()
        self._open = [Branch(tree.root.bound, next(self._numbers), (), None)]
        self._floor, self._start_bytes = math.inf, 0
        cost = cost_of(tree.rules, tree.root_node)
        count = max(1, min(threads, int(RELAXATION_BYTES / cost.memory)))
        self._workers = [_Worker(tree, incumbent, team.STACK_BYTES // count, go_on) for _ in range(count)]
        self.bound, self.work, self.next_work = tree.root.bound, 0.0, cost.setup + SLICE * cost.iteration
        self.warming_up, self.paused, self.ended = True, False, False

    @property
    def nodes(self) -> int:
        return sum(worker.team.nodes for worker in self._workers)

    @property
    def aim(self) -> float:
        return self.bound

    def advance(self, errand: Callable[[], None], filler: Filler) -> None:
        for worker in self._workers:
            worker.branch = worker.branch or self._pop()
        busy = [worker for worker in self._workers if worker.branch]
        # Several threads for one small eigenproblem are slower than one.
        with library_threads(1), ThreadPoolExecutor(self._threads) as pool:
            done = pool.submit(errand)
            turns = [pool.submit(worker.advance) for worker in busy]
            done.result()
            while 0 < (working := sum(not turn.done() for turn in turns)) < self._threads:
                if not filler(self._threads - working, _FILLER_SHARE * self.next_work):
                    break
            self.next_work = sum(turn.result() for turn in turns)
        self.work += self.next_work
        for worker in busy:
            self._collect(worker)
        lowest = self._open[:1] + [worker.branch for worker in self._workers if worker.branch]
        self.bound, self.ended = min([self._floor, *(branch.bound for branch in lowest)]), not lowest

    def _pop(self) -> Branch | None:
        while self._open:
            branch = heapq.heappop(self._open)
            self._start_bytes -= branch.memory
            if branch.bound < self._incumbent.goal:
                return branch
            self._floor = min(self._floor, branch.bound)
        return None

    def _collect(self, worker: "_Worker") -> None:
        """Close the worker's node, or split it, or leave it for another turn."""
        branch, relaxation, goal = worker.branch, worker.relaxation, self._incumbent.goal
        assert branch
        if worker.searched or branch.bound >= goal:
            self._floor = min(self._floor, branch.bound)
        elif relaxation and relaxation.spent(goal, _NODE_SHARE if branch.decisions else _ROOT_SHARE):
            self._split(branch, relaxation)
        else:
            return
        worker.branch, worker.relaxation, worker.searched = None, None, False

    def _split(self, branch: Branch, relaxation: Relaxation) -> None:
        instance, scores = relaxation.advice()
        self._incumbent.move(scores)
        start = relaxation.iterate if self._start_bytes < _START_BYTES else None
        for carries in True, False:
            child = Branch(branch.bound, next(self._numbers), (*branch.decisions, (instance, carries)), start)
            heapq.heappush(self._open, child)
            self._start_bytes += child.memory
        self.warming_up = False


class _Worker:
    """One thread's node at hand. It is `searched` once the tree of labels has closed all below it."""

    def __init__(self, tree: Tree, incumbent: Incumbent, memory: int, go_on: Callable[[], bool]) -> None:
        self._tree, self._incumbent, self._go_on = tree, incumbent, go_on
        self._unit = incumbent.best.objective / len(tree.rules.labels)
        self.team = Team(tree, 1, memory)
        incumbent.listeners.append(self.team.lower_cutoff)
        self.branch: Branch | None = None
        self.relaxation: Relaxation | None = None
        self.searched = False

    def advance(self) -> float:
        """Raise the node's bound a little, and return the work that it took."""
        assert self.branch
        work = 0.0 if self.relaxation else self._begin(self.branch)
        if self.relaxation:
            self.relaxation.advance(self._incumbent.best.objective, self._go_on)
            self.branch = self.branch._replace(bound=max(self.branch.bound, self.relaxation.bound))
            work += SLICE * self.relaxation.cost.iteration
        return work

    def _begin(self, branch: Branch) -> float:
        tree, goal, before = self._tree, self._incumbent.goal, self.team.steps
        task, node = self.team.descend(branch.decisions, goal)
        cost = cost_of(tree.rules, node)
        plan = Pass(goal, int(_TREE_ITERATIONS * cost.iteration / tree.step_work))
        self.team.begin(task, plan)
        floor = self.team.resume(plan.steps, self._go_on)
        if floor is not None:
            self.branch, self.searched = branch._replace(bound=max(branch.bound, floor)), True
        elif self._go_on():
            _, node = self.team.descend(branch.decisions, goal)
            self.relaxation = Relaxation(tree.svm, tree.rules, node, self._unit, branch.start)
        return (self.team.steps - before) * tree.step_work + (cost.setup if self.relaxation else 0)
