"""A node of the search, and the stack on which open nodes wait.

A node fixes some labels. Its bound is the SVM on the fixed instances alone, which is valid because
every completion only adds constraints and slack to that SVM.
"""

from typing import NamedTuple

import numpy as np

from mipsvm.heuristics.labelling import Rules
from mipsvm.qp.active_set import State, used_length
from mipsvm.qp.compiling import copy, step, view


class Node(NamedTuple):
    """The node at hand. Like its `state`, it is saved and restored by copying `memory`."""

    state: State
    memory: np.ndarray
    free: np.ndarray  # (instances,) 1 if undecided
    missing: np.ndarray  # (bags,) how many more instances must carry the bag's label
    spare: np.ndarray  # (bags,) how many more may do without it


class Stack(NamedTuple):
    """Saved nodes, end to end: number k is `memory[ends[k]:ends[k + 1]]`."""

    memory: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray


def root_node(rules: Rules, state: State) -> Node:
    """The node in which just the labels of `state` are fixed: those of the bags with no choice."""
    count, bags = len(state.labels), len(rules.labels)
    memory = np.zeros(bags + (count + 7) // 8)
    counts = memory[:bags].view(np.int32)
    node = Node(state, memory, memory[bags:].view(np.uint8)[:count], counts[:bags], counts[bags:])
    node.free[:] = state.labels == 0
    node.spare[:] = np.diff(rules.starts) - rules.quotas
    node.missing[:] = np.where(node.spare > 0, rules.quotas, 0)
    return node


def empty_stack(node: Node, memory_bytes: int) -> Stack:
    """Untouched pages cost nothing, so a shallow search uses little of `memory_bytes`."""
    smallest = len(node.memory) + len(node.state.memory) - len(node.state.factor)
    largest = len(node.memory) + len(node.state.memory)
    length = min(memory_bytes // 8, (16 * len(node.free) + 64) * largest)
    slots = length // smallest + 1
    return Stack(np.empty(length), np.zeros(slots + 1, dtype=np.int64), np.empty(slots))


@view
def members_of(rules: Rules, bag: int) -> np.ndarray:
    return rules.members[rules.starts[bag] : rules.starts[bag + 1]]


@step
def decide(rules: Rules, node: Node, bag: int, instance: int, carries: bool) -> None:
    """Fix whether an instance carries its bag's label, and all that the quota then implies.

    Afterwards a bag with a free instance still has one to spare, so both choices are always open.
    """
    label = rules.labels[bag]
    node.free[instance] = 0
    if carries:
        node.state.labels[instance] = label
        node.missing[bag] -= 1
    else:
        node.state.labels[instance] = 0 if rules.ignores_rest else -label
        node.spare[bag] -= 1
    # Where the rest is ignored, a witness beyond the quota could only add a constraint.
    if node.spare[bag] == 0 or (rules.ignores_rest and node.missing[bag] == 0):
        for i in members_of(rules, bag):
            if node.free[i]:
                node.free[i] = 0
                node.state.labels[i] = label if node.spare[bag] == 0 else 0
        node.missing[bag] = 0


@step
def save(stack: Stack, slot: int, node: Node, bound: float) -> bool:
    """Put a node on top of the first `slot` nodes. False if the stack has no room for it."""
    start, qp = stack.ends[slot], node.state.memory[: used_length(node.state)]
    end = start + len(node.memory) + len(qp)
    if end > len(stack.memory):
        return False
    copy(stack.memory[start:], node.memory)
    copy(stack.memory[start + len(node.memory) :], qp)
    stack.ends[slot + 1], stack.bounds[slot] = end, bound
    return True


@step
def load(stack: Stack, slot: int, node: Node) -> None:
    middle = stack.ends[slot] + len(node.memory)
    copy(node.memory, stack.memory[stack.ends[slot] : middle])
    copy(node.state.memory, stack.memory[middle : stack.ends[slot + 1]])


@step
def move_down(stack: Stack, first: int, count: int, target: int) -> None:
    """Move `count` nodes from slot `first` to slot `target`, over whatever was there."""
    if first == target:
        return
    shift = stack.ends[first] - stack.ends[target]
    copy(stack.memory[stack.ends[target] :], stack.memory[stack.ends[first] : stack.ends[first + count]])
    for k in range(count):
        stack.ends[target + k + 1] = stack.ends[first + k + 1] - shift
        stack.bounds[target + k] = stack.bounds[first + k]
