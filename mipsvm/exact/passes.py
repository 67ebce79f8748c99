"""The depth-first methods: passes over the tree of labels, or over boxes of hyperplanes."""

from collections.abc import Callable

from mipsvm.exact import team
from mipsvm.exact.boxes import NO_BOXES, make_boxes, root_box
from mipsvm.exact.deepening import Pass, Schedule
from mipsvm.exact.incumbent import Incumbent
from mipsvm.exact.team import Team
from mipsvm.exact.tree import Filler, Task, Tree

# In work. Turns grow, since each starts the threads anew.
_SHORTEST_TURN, _TURN_SHARE = 3e5, 0.05
_BOXES_WARM_UP = 1.5e6  # their bound starts low and then rises steeply


class Passes:
    """A search in passes of rising cutoffs. A long pass is spread over several turns."""

    def __init__(
        self,
        tree: Tree,
        incumbent: Incumbent,
        threads: int,
        go_on: Callable[[], bool],
        by_boxes: bool = False,
    ) -> None:
        self._tree, self._incumbent, self._go_on, self._by_boxes = tree, incumbent, go_on, by_boxes
        self._boxes = make_boxes(tree.svm.points, tree.rules) if by_boxes else NO_BOXES
        self._team = Team(tree, threads, team.STACK_BYTES, self._boxes)
        incumbent.listeners.append(self._team.lower_cutoff)
        self._schedule = Schedule(tree.root.bound)
        self._plan: Pass | None = None
        self._steps_before = 0
        self.bound, self.ended = tree.root.bound, False

    @property
    def nodes(self) -> int:
        return self._team.nodes

    @property
    def work(self) -> float:
        return self._team.steps * self._tree.step_work

    @property
    def next_work(self) -> float:
        return max(_SHORTEST_TURN, _TURN_SHARE * self.work)

    @property
    def warming_up(self) -> bool:
        return self._by_boxes and self.work < _BOXES_WARM_UP

    @property
    def paused(self) -> bool:
        """Whether the next turn only goes on with a pass."""
        return self._plan is not None

    @property
    def aim(self) -> float:
        """The bound that it is about to have."""
        return self._plan.cutoff if self._plan else self.bound

    def advance(self, errand: Callable[[], None], filler: Filler) -> None:
        self._take_turn(self.next_work, errand, None)

    def fill(self, threads: int, work: float) -> bool:
        """Use threads that another search leaves idle. False if there is no more to do."""
        self._take_turn(work, None, threads)
        return not self.ended and self._go_on()

    def _take_turn(self, work: float, errand: Callable[[], None] | None, threads: int | None) -> None:
        plan = self._plan = self._plan or self._begin()
        turn = min(plan.steps - self._steps_so_far(), int(work / self._tree.step_work))
        floor = self._team.resume(turn, self._go_on, errand, threads)
        if floor is not None:
            self.bound, self.ended = max(self.bound, floor), plan.cutoff >= self._incumbent.goal
            # Rounding or a full stack can hold the floor below the cutoff. The incumbent may still improve.
            self._schedule.finished(max(plan.cutoff, floor), self._steps_so_far())
            self._plan = None
        elif self._steps_so_far() >= plan.steps:
            self._schedule.gave_up()
            self._plan = None

    def _begin(self) -> Pass:
        plan, root = self._schedule.plan(self._incumbent.goal), self._tree.root
        if self._by_boxes:
            root = Task(root_box(self._boxes, self._incumbent.best.objective), root.bound)
        self._team.begin(root, plan)
        self._steps_before = self._team.steps
        return plan

    def _steps_so_far(self) -> int:
        return self._team.steps - self._steps_before
