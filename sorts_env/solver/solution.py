"""Sorts solved by backward induction over each letter's standing, the mover's stick and the idle flag."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from duel_core.compiled.functions import SHARED
from duel_core.game import PERFECT
from duel_core.io import memory
from duel_core.io.cache import Arrays, cached
from duel_core.io.inputs import one_of
from duel_core.solution import ENDS, Branches, Solution, Strategy, openings, tidy
from duel_core.view import observe
from sorts_env import positions, rungs
from sorts_env.board import STATE
from sorts_env.rules import richer
from sorts_env.solver import graph, passes, stages

if TYPE_CHECKING:
    from sorts_env.game import Sorts

OPENING = 0  # the decision with which every game begins, and its slot
BYTES_A_NODE = 120  # at most, to find the graph and solve it
BYTES_A_DECISION = 28  # at most, to grade a strategy


class SortsSolution(Solution):
    """Perfect play in Sorts. A strategy is a table of probabilities, or sets of actions as int16: see `passes`."""

    game: "Sorts"
    picks_evenly = True
    in_turns = True
    stores_actions = True

    def __init__(self, game: "Sorts", reward: str) -> None:
        self.game = game
        self.reward = reward
        self.encoding = game.encoding("letters")
        self._numbering = positions.number(game.worths)
        self.decisions = int(self._numbering.first[-1])
        self.stages = 2 * self.decisions + len(ENDS) if reward == "outcome" else 0
        with self._enough_memory():
            solved = cached(game, reward, self._solve)
        self._values = solved["values"]  # by slot
        self._best = solved["best"]  # by decision: the set of actions among which `perfect` picks
        self.value = tidy(self._values[OPENING])
        self.rung_tables = (self._numbering.first, self._numbering.rank, self._best)

    @property
    def working_bytes(self) -> int:
        return BYTES_A_DECISION * self.decisions

    def _enough_memory(self) -> AbstractContextManager[None]:
        return memory.needed(BYTES_A_NODE * len(self._numbering.first), "solving these rules", "use fewer pairs")

    @cached_property
    def _graph(self) -> graph.Graph:
        with self._enough_memory():
            return graph.from_arrays(cached(self.game, "graph", lambda: graph.build(self.game.rules, self._numbering)))

    def _scratch(self) -> np.ndarray:
        """An array with a figure for each of a node's edges, or each of its actions."""
        return np.zeros(graph.EDGES_A_PAIR * self.game.pairs)

    def _end_values(self, reward: str) -> np.ndarray:
        """Values by slot, with only those of the ends filled in."""
        total = sum(self.game.worths)
        rows = (row[:count].tolist() for row, count in zip(self._numbering.sticks, self._numbering.counts, strict=True))
        ends = [(own, row[-1] - own) for row in rows for own in row]  # both sticks, at each end
        outcomes = {0: 1, 1: -1, SHARED: 0}
        values = np.zeros(self._graph.ends[-1])
        values[-len(ends) :] = [
            (own - rival) / total if reward == "margin" else outcomes[richer(own, rival)] for own, rival in ends
        ]
        return values

    def _solve(self) -> Arrays:
        values = self._end_values(self.reward)
        best = np.empty(self.decisions, np.int16)
        passes.solve(self._graph, values, self._end_values("margin"), best, self._scratch())
        return {"values": values, "best": best}

    @cached_property
    def _row_starts(self) -> np.ndarray:
        return self._graph.nodes["first"].astype(np.int64)

    def _rows(self, decisions: np.ndarray) -> np.ndarray:
        """The graph's row for each decision's node."""
        return np.searchsorted(self._row_starts, decisions, "right") - 1

    def _packed(self, strategy: Strategy) -> tuple[np.ndarray, np.ndarray]:
        """A strategy as the passes take it."""
        if strategy.dtype == np.int16:
            return np.zeros((0, 0), np.float32), strategy.reshape(len(strategy), -1)
        return np.require(strategy, np.float32, ["C", "W"]), np.zeros((0, 0), np.int16)

    def states(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = np.zeros(len(decisions), STATE)
        rows = self._rows(decisions)
        graph.pose_decisions(self.game.rules, self._graph.nodes, self._numbering.sticks, rows, decisions, states)
        return states, np.zeros(len(decisions), np.int64)

    def locate(self, observations: np.ndarray) -> np.ndarray:
        pairs = self.game.pairs
        total = sum(self.game.worths)

        def read(part: str, weights: np.ndarray | list[int]) -> np.ndarray:
            """The weighted sum of one part of each observation, as an integer."""
            sums = observations[:, self.encoding.layout[part]] @ np.asarray(weights, np.float32)
            return np.rint(sums).astype(np.int64)

        letters = np.arange(pairs)
        darks, halves, wholes = (read(part, 1 << letters) for part in ("both_dark", "one_marked", "both_marked"))
        claimed = (1 << pairs) - 1 - darks - halves - wholes
        turned = read("turned_letter", 1 + 2 * letters) + read("turned_dark", [1])
        nodes = positions.node_of(pairs, halves, wholes, claimed, read("after_idle", [1]), turned)  # type: ignore[arg-type]
        decisions = self._numbering.first[nodes] + self._numbering.rank[claimed, read("sticks", [total, 0])]
        return np.minimum(decisions.astype(np.int64), self.decisions - 1)  # an empty case lies just past the end

    def rung(self, name: str) -> Strategy:
        name = one_of(name, self.game.rungs, "sorts rung")
        if name == PERFECT:
            return self._best.copy()

        def tabulate() -> Arrays:
            nodes = self._graph.nodes
            number = self.game.rungs.index(name)
            sets = np.zeros((len(nodes), 1 << rungs.COINS), np.int16)
            graph.tabulate(self.game.rules, nodes, number, self.game.rung_tables, np.zeros(1, STATE), sets)
            ignores_coins = (sets == sets[:, :1]).all()
            return {"sets": sets[:, :1].copy() if ignores_coins else sets}

        return cached(self.game, f"rung {name}", tabulate)["sets"]

    def strategy_bytes(self, pure: bool) -> int:
        return 2 * self.decisions if pure else super().strategy_bytes(pure)

    def blank(self, pure: bool) -> Strategy:
        return np.zeros(self.decisions, np.int16) if pure else super().blank(pure)

    def store(self, strategy: Strategy, decisions: np.ndarray, probs: np.ndarray) -> None:
        strategy[decisions] = self.pure(probs) if strategy.dtype == np.int16 else probs

    def questions(self, strategy: Strategy) -> Iterator[np.ndarray]:
        """Every first flip, and then the second flips to which the answers lead."""
        marked = np.zeros(self.decisions, np.bool_)
        passes.mark_first_flips(self._graph, marked)
        yield np.flatnonzero(marked)
        reached = np.zeros(len(self._values), np.bool_)
        passes.mark_second_flips(self._graph, self._packed(strategy), reached, marked, self._scratch())
        yield np.flatnonzero(marked)

    def pure(self, actions: np.ndarray) -> Strategy:
        return np.int16(1) << actions.astype(np.int16)

    def mix(self, strategy: Strategy, decision: int) -> np.ndarray:
        mix = np.zeros(self.encoding.actions)
        row = self._rows(np.array([decision]))[0]
        passes.mix_at(self._graph, self._packed(strategy), row, decision, self._scratch(), mix)
        return mix

    def _spread(self, strategy: Strategy, rival: Strategy, visits: np.ndarray) -> np.ndarray:
        """How often a game ends at each slot, as seen by the strategy and by the rival. Each opens half the games."""
        flows = np.zeros((2, len(self._values)))
        flows[:, OPENING] = 0.5
        passes.spread(self._graph, (self._packed(strategy), self._packed(rival)), flows, visits, self._scratch())
        return flows

    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        ends = slice(self._graph.ends[0], None)
        ours, theirs = self._spread(strategy, rival, np.zeros(0))[:, ends]
        return tidy((ours - theirs) @ self._values[ends])

    def respond(self, strategy: Strategy) -> tuple[float, np.ndarray]:
        ours = self._values.copy()  # the ends' values stay, and the pass writes over the rest
        theirs = self._values.copy()
        response = np.empty(self.decisions, np.int8)
        passes.respond(self._graph, self._packed(strategy), ours, theirs, response, self._scratch())
        return tidy((theirs[OPENING] - ours[OPENING]) / 2), response

    def faults(self, strategy: Strategy, rival: Strategy) -> tuple[np.ndarray, np.ndarray]:
        visits = np.zeros(self.decisions)
        costs = np.zeros(self.decisions, np.float32)
        self._spread(strategy, rival, visits)
        passes.cost(self._graph, self._packed(strategy), self._values.copy(), visits, costs, self._scratch())
        return visits, costs

    def move_values(self, states: np.ndarray, seats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = self.game.pairs
        boards = states["board"]
        observations, legal = observe(self.game, states, seats, self.game.encoding("case"))
        decisions = self.locate(observations)  # a `case` observation begins with a `letters` one
        by_action = np.full((len(states), pairs + 1), np.nan)
        passes.action_values(self._graph, self._values, self._rows(decisions), decisions, self._scratch(), by_action)
        if self.reward == "margin":  # what is on the sticks has been paid already
            lead = (boards["sticks"][:, 0] - boards["sticks"][:, 1]) * (1 - 2 * seats)
            by_action -= lead[:, None] / sum(self.game.worths)

        faces = np.rint(observations[:, self.game.encoding("case").layout["place_letter"]] * pairs).astype(np.int64)
        actions = (faces - 1) % (pairs + 1)  # [state, place]: the action in `letters` that turns it
        best = legal & ((self._best[decisions, None] >> actions) & 1 == 1)
        return np.where(legal, np.take_along_axis(by_action, actions, 1), np.nan), best / best.sum(1, keepdims=True)

    def table(self, strategy: Strategy) -> np.ndarray:
        if strategy.dtype != np.int16:
            return strategy
        table = self.blank(pure=False)
        stages.tabulate(self._graph, self._packed(strategy), self._scratch(), table)
        return table

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """Two tables by slot: the values, and the decision of each first flip."""
        marked = np.zeros(self.decisions, np.bool_)
        passes.mark_first_flips(self._graph, marked)
        return self._values, np.flatnonzero(marked)

    def openings(self, strategies: Sequence[Strategy]) -> Branches:
        return openings(OPENING + np.array([0, self.decisions]), np.full(2, 0.5), len(strategies))

    def branches(self, stage: int, strategies: Sequence[Strategy]) -> Branches:
        """An event is a flip: its action, and the letter that it shows. The strategies come from `table`."""
        decision = stage % self.decisions
        row = int(self._row_starts.searchsorted(decision, "right")) - 1
        first, count = (int(self._graph.nodes[part][row]) for part in ("first_edge", "edge_count"))
        edges = self._graph.edges[first : first + count]
        later = np.empty(count, np.int64)
        stages.follow(self._graph, self._slots, row, stage, self.decisions, later)
        chances = edges["ways"] / edges["places"]  # of each flip's letter, given its action
        flips = edges["action"]
        signals = np.zeros(count, int)
        if stage >= self.decisions:  # the rival moves
            mixes = np.array([strategy[decision] for strategy in strategies], np.float64).T
            likelihoods = mixes[flips] / mixes.sum(axis=0).clip(0.5)  # a mix sums to 1, or to 0 where it is blank
            return Branches(np.zeros(1, int), later[None], chances[None], likelihoods, signals)
        actions = np.array(sorted(set(flips.tolist())))
        return Branches(
            actions=actions,
            stages=later[None].repeat(len(actions), 0),
            chances=chances * (flips == actions[:, None]),
            likelihoods=np.ones((count, len(strategies))),
            signals=signals,
        )

    def returns(self, strategy: Strategy, responses: np.ndarray) -> np.ndarray:
        values = np.zeros((self.stages, responses.shape[1]), np.float32)
        values[-len(ENDS) :] = np.array(ENDS)[:, None]
        scratch = self._scratch(), self._scratch().astype(np.int64)  # for edges' probabilities, and their stages
        stages.returns(self._graph, self._slots, self._packed(strategy), responses, scratch, values)
        return values
