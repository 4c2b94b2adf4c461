"""The best response to a mixture: a search over stages and beliefs about which member the rival is.

Each node has two bounds on what can be earned from it. Above, the responder is told the member. Below, it settles on
the best of a few responses without memory. The search follows the choices that look best from above, where the gap is
widest and likeliest to be met, until the bounds meet or its work is spent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from agents.grading.strategies import SMALLER, members_of
from duel_core import Agent
from duel_core.io import memory
from duel_core.solution import Branches, Solution, Strategy, tidy

START = -1  # the stage before seats are drawn
ROUNDING = 5e-7  # bounds this close have met


@dataclass(slots=True, eq=False)
class Fork:
    """What follows one choice at a node, by event. The bounds are weighted by the events' probabilities."""

    probs: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    children: dict[int, "Node"] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Node:
    """A stage and a belief, with bounds on what a best response earns from there."""

    stage: int
    belief: np.ndarray  # each member's probability
    low: float
    highs: np.ndarray  # by choice
    high: float
    choice: int | None = None  # that earns `low`, or None if a settled response does
    forks: dict[int, Fork] = field(default_factory=dict)  # by choice
    tolerance: float = np.inf  # the smallest with which the node has been searched


def search_bytes(solution: Solution, members: int) -> int:
    """The bytes that a search among so many members holds in its tables."""
    return 4 * solution.stages * (members + 1) * (members + 3) + (members + 2) * solution.strategy_bytes(pure=False)


def search_against(solution: Solution, mixture: Agent, ask: Callable[[Agent], Strategy]) -> "Search":
    """Set up the search for a mixture's best response. `ask` gives a member's strategy."""
    members, weights = zip(*members_of(mixture), strict=True)
    with memory.needed(search_bytes(solution, len(members)), "responding to this mixture", SMALLER):
        return Search(solution, [ask(member) for member in members], weights)


def _blended_responses(solution: Solution, strategies: Sequence[Strategy], prior: np.ndarray) -> list[np.ndarray]:
    """Two guesses at a good response without memory. The second knows which members come to each decision."""

    def respond_to_mean(weights: np.ndarray) -> np.ndarray:
        shares = (weights / weights.sum(axis=0)).astype(np.float32)  # [member, decision]
        mean = solution.blank(pure=False)
        for share, strategy in zip(shares, strategies, strict=True):
            mean += share[:, None] * strategy
        return solution.respond(mean)[1]

    first = respond_to_mean(prior[:, None])
    rival = solution.pure(first)
    visits = np.array([solution.faults(strategy, rival)[0] + 1e-12 for strategy in strategies], np.float32)
    return [first, respond_to_mean(visits * prior[:, None])]


class Search:
    """The search against a rival that draws one of some strategies, with these weights, for the whole game."""

    def __init__(self, solution: Solution, strategies: Sequence[Strategy], weights: Sequence[float]) -> None:
        self.solution = solution
        self.strategies = [solution.table(strategy) for strategy in strategies]
        prior = np.array(weights)
        members = np.arange(len(strategies))
        best_responses = [solution.respond(strategy)[1] for strategy in strategies]
        # The responses without memory on which the responder can settle, as actions by [response, decision].
        self.settled = np.array(best_responses + _blended_responses(solution, self.strategies, prior))
        # What those earn, by [stage, member, response].
        self.returns = np.empty((solution.stages, len(members), len(self.settled)), np.float32)
        by_decision = np.ascontiguousarray(self.settled.T)
        for member, strategy in enumerate(strategies):
            self.returns[:, member] = solution.returns(strategy, by_decision)
        self.informed = self.returns[:, members, members]  # [stage, member]: what a responder earns that is told it
        self.work_left = 0
        self._stages: dict[int, tuple[Branches, np.ndarray]] = {}
        self._nodes: dict[tuple[int, bytes], Node] = {}
        self.root = self._node(START, prior, -np.inf)
        self._deepen(self.root, 0, np.inf)

    def run(self, work: int) -> tuple[float, float]:
        """Bounds on the best response's return, after at most so many more steps. They are equal if it is exact."""
        self.work_left = work
        tolerance = 0.1
        while self.work_left > 0 and self.root.high - self.root.low > ROUNDING / 10 and tolerance > 1e-13:
            self._improve(self.root, tolerance)
            tolerance /= 2
        low, high = (float(np.clip(bound, 0, 1)) for bound in (self.root.low, self.root.high))  # `perfect` earns 0
        if high - low > ROUNDING:
            return low, high
        value = tidy(round(low, 7))
        return value, value

    def branches(self, stage: int) -> Branches:
        """What can follow a stage."""
        return self._stage(stage)[0]

    def _stage(self, stage: int) -> tuple[Branches, np.ndarray]:
        """A stage's branches, and by [choice, member] what a responder earns that is told the member after it."""
        if stage not in self._stages:
            if stage == START:
                branches = self.solution.openings(self.strategies)
            else:
                branches = self.solution.branches(stage, self.strategies)
            informed = (branches.chances[:, None] @ (self.informed[branches.stages] * branches.likelihoods))[:, 0]
            self._stages[stage] = branches, informed
            self.work_left -= 2
        return self._stages[stage]

    def _node(self, stage: int, belief: np.ndarray, low: float) -> Node:
        """The node of a stage and a belief. A new one begins with the lower bound `low`."""
        key = stage, np.rint(belief * 1e10).tobytes()
        if key not in self._nodes:
            highs = self._stage(stage)[1] @ belief
            self._nodes[key] = Node(stage, belief, low, highs, highs.max())
        return self._nodes[key]

    def _improve(self, node: Node, tolerance: float) -> None:
        """Search below a node's most promising choices, until its bounds are within the tolerance of each other."""
        if tolerance >= node.tolerance:
            return
        node.tolerance = tolerance
        tried = set()
        while self.work_left > 0 and node.high - node.low > tolerance:
            choice = int(node.highs.argmax())
            if choice in tried:
                break
            tried.add(choice)
            self._deepen(node, choice, tolerance)

    def _deepen(self, node: Node, choice: int, tolerance: float) -> None:
        """Search each event after a choice whose weighted bounds differ by more than the tolerance; update the node."""
        self.work_left -= 1
        branches = self.branches(node.stage)
        stages = branches.stages[choice]
        joint = branches.likelihoods * node.belief  # [event, member]: the probability of both
        joint *= branches.chances[choice, :, None]
        if choice not in node.forks:
            lows = (joint.astype(np.float32)[:, None] @ self.returns[stages])[:, 0].max(axis=1).astype(np.float64)
            node.forks[choice] = Fork(joint.sum(axis=1), lows, np.einsum("em,em->e", joint, self.informed[stages]))
        fork = node.forks[choice]
        gaps = fork.highs - fork.lows
        for event in np.flatnonzero((gaps > tolerance) & (gaps > fork.probs * ROUNDING / 2)).tolist():
            if self.work_left <= 0:
                break
            self.work_left -= 1
            prob = fork.probs[event]
            if event not in fork.children:
                fork.children[event] = self._node(int(stages[event]), joint[event] / prob, fork.lows[event] / prob)
            child = fork.children[event]
            self._improve(child, tolerance / prob)
            fork.lows[event] = prob * child.low
            fork.highs[event] = prob * child.high
        node.highs[choice] = fork.highs.sum()
        node.high = node.highs.max()
        low = fork.lows.sum()
        if low > node.low:
            node.low = low
            node.choice = choice
