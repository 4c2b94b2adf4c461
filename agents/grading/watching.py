"""A search over beliefs, turned into a policy that is shown nothing but its own decisions."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from agents.grading.beliefs import START, Node, Search
from agents.responses import Watcher, key
from duel_core.solution import ENDS

RARE = 1e-7  # a rival's turn is followed no further than this chance a game


def _arrivals(search: Search, node: Node, reach: float) -> Iterator[tuple[int, int, Node | None, np.ndarray]]:
    """Each way from a node, which a game meets with the probability `reach`, to the responder's next decision.

    Yields the decision, the signal, the search's node there if it has one, and the way's probability with each member.
    """
    first_end = search.solution.stages - len(ENDS)
    waiting: dict[tuple[int, Node | None], np.ndarray] = {(node.stage, node): node.belief}
    while waiting:
        stage, source = min(waiting, key=lambda place: place[0])
        branches = search.branches(stage)
        choice = 0
        children = {}
        if source is not None and source.choice is not None:
            choice = source.choice
            children = source.forks[choice].children
        joint = branches.likelihoods * waiting.pop((stage, source)) * branches.chances[choice, :, None]
        for event in np.flatnonzero(joint.any(axis=1)).tolist():
            later = int(branches.stages[choice, event])
            child = children.get(event)
            if later < search.solution.decisions:
                yield later, int(branches.signals[event]), child, joint[event]
            elif later < first_end and reach * joint[event].sum() > RARE:
                waiting[later, child] = waiting.get((later, child), 0) + joint[event]


def watcher(search: Search) -> Watcher:
    """The policy that follows a search. Where several of the rival's turns look the same, it assumes the likeliest."""
    nodes = [search.root]
    numbers = {search.root: 0}  # each node's place in `nodes`
    reaches = [1.0]  # [node]: the probability that a game meets it
    links = []  # (node, the next decision, the signal, the memory that follows)
    actions = []
    otherwise = []

    def settle(stage: int, belief: np.ndarray) -> int:
        """The memory that stands for the best response without memory, from this stage on."""
        return ~int((belief @ search.returns[stage]).argmax())

    for number, node in enumerate(nodes):  # the list grows as nodes are reached
        actions.append(search.branches(node.stage).actions[node.choice])
        otherwise.append(-1 if node.stage == START else settle(node.stage, node.belief))
        ways_by_sight = defaultdict(list)
        for decision, signal, child, probs in _arrivals(search, node, reaches[number]):
            ways_by_sight[decision, signal].append((child, probs))
        for (decision, signal), ways in ways_by_sight.items():
            child, _ = max(ways, key=lambda way: way[1].sum())
            total = np.sum([probs for _, probs in ways], axis=0)
            if child is None or child.choice is None:
                links.append((number, decision, signal, settle(decision, total)))
                continue
            if child not in numbers:
                numbers[child] = len(nodes)
                nodes.append(child)
                reaches.append(0.0)
            reaches[numbers[child]] += reaches[number] * total.sum()
            links.append((number, decision, signal, numbers[child]))

    sources, decisions, signals, memories = np.array(links).T
    keys = key(sources, decisions, signals, search.solution.decisions)
    order = keys.argsort()
    return Watcher(
        game=search.solution.game,
        keys=keys[order],
        memories=memories[order].astype(np.int32),
        actions=np.array(actions, np.int8),
        otherwise=np.array(otherwise, np.int32),
        settled=search.settled,
    )
