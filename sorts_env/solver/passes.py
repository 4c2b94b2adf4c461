"""The passes over the graph of Sorts: backward for values, and forward for how often each decision comes up.

Values are always the mover's, and are held by slot. A strategy comes as `(weights, sets)`, of which one is empty:

- `weights[decision, action]` are probabilities.
- `sets[decision or node, throw]` are sets of actions. After a throw of coins, it picks evenly among that set's places.
  A set with no legal action picks evenly among the legal actions, as the envs do for an illegal one.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.jit import Record, compiled, kernel, wide
from duel_core.solution import TIE
from sorts_env.solver.graph import Graph, edges_of, next_slot, second_flip


@compiled
def _by_node(graph: Graph, strategy: Any) -> bool:
    """Whether a strategy's sets are by node, as those of a rung that ignores the sticks are."""
    return len(strategy[1]) == len(graph.nodes)


@compiled
def edge_probs(graph: Graph, strategy: Any, row: int, rank: int, probs: ndarray) -> None:
    """Set the probability of each of a node's edges, when the strategy moves there."""
    weights, sets = strategy
    node = graph.nodes[row]
    edges = graph.edges[edges_of(node)]
    decision = node.first + rank
    for index, edge in enumerate(edges):
        probs[index] = weights[decision, edge.action] * (edge.ways / edge.places) if len(weights) else 0.0
    for throw in range(sets.shape[1]):
        actions = wide(sets[row if _by_node(graph, strategy) else decision, throw])
        places = 0
        for edge in edges:
            places += bits.has(actions, wide(edge.action)) * wide(edge.ways)
        for index, edge in enumerate(edges):
            ways = bits.has(actions, wide(edge.action)) * wide(edge.ways)
            probs[index] += ways / places if places else edge.ways / edge.places
    total = 0.0
    for index in range(len(edges)):
        total += probs[index]
    for index in range(len(edges)):
        probs[index] *= 1 / total


@compiled
def unasked(graph: Graph, strategy: Any, decision: int) -> bool:
    """Whether an agent's strategy was left blank at this decision, as it never comes there."""
    weights, sets = strategy
    if not len(weights):
        return not _by_node(graph, strategy) and sets[decision, 0] == 0
    total = 0.0
    for action in range(weights.shape[1]):
        total += weights[decision, action]
    return total == 0


@compiled
def _edge_value(graph: Graph, node: Record, edge: Record, rank: int, ours: ndarray, theirs: ndarray) -> float:
    """The mover's value after an edge. `ours` and `theirs` are its values and its rival's, when each is to move."""
    slot = next_slot(graph, node, edge, rank)
    return ours[slot] if edge.keeps else -theirs[slot]


@compiled
def _expect(graph: Graph, node: Record, rank: int, probs: ndarray, ours: ndarray, theirs: ndarray) -> float:
    """The mover's expected value at a decision, given the probability of each edge."""
    total = 0.0
    for index, edge in enumerate(graph.edges[edges_of(node)]):
        if probs[index] > 0:
            total += probs[index] * _edge_value(graph, node, edge, rank, ours, theirs)
    return total


@compiled
def _action_values(graph: Graph, node: Record, rank: int, ours: ndarray, theirs: ndarray, q: ndarray) -> int:
    """Set `q` to the value of each legal action, and return those actions. An action's edges are neighbours."""
    actions = 0
    total = 0.0
    for edge in graph.edges[edges_of(node)]:
        total = total if bits.has(actions, wide(edge.action)) else 0.0
        total += edge.ways / edge.places * _edge_value(graph, node, edge, rank, ours, theirs)
        q[edge.action] = total
        actions |= 1 << wide(edge.action)
    return actions


@compiled
def _best(actions: int, q: ndarray) -> tuple[int, float]:
    """Those of the actions that have the highest value, and that value."""
    top = -np.inf
    for action in bits.each(actions):
        top = max(top, q[action])
    best = 0
    for action in bits.each(actions):
        best |= wide(q[action] >= top - TIE) << action
    return best, top


@kernel
def solve(graph: Graph, values: ndarray, leads: ndarray, best: ndarray, q: ndarray) -> None:
    """Fill in `values`, and the `best` actions: of the highest value and, among equals, the highest lead in points."""
    for row in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[row]
        for rank in range(node.ranks):
            tied, values[node.slot + rank] = _best(_action_values(graph, node, rank, values, values, q), q)
            _action_values(graph, node, rank, leads, leads, q)
            best[node.first + rank], leads[node.slot + rank] = _best(tied, q)


@kernel
def respond(graph: Graph, strategy: Any, ours: ndarray, theirs: ndarray, response: ndarray, scratch: ndarray) -> None:
    """Find the best response at every decision, with the values of the strategy and of the response."""
    for row in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[row]
        for rank in range(node.ranks):
            tied, theirs[node.slot + rank] = _best(_action_values(graph, node, rank, theirs, ours, scratch), scratch)
            response[node.first + rank] = bits.lowest(tied)
            if not unasked(graph, strategy, node.first + rank):
                edge_probs(graph, strategy, row, rank, scratch)
                ours[node.slot + rank] = _expect(graph, node, rank, scratch, ours, theirs)


@kernel
def spread(graph: Graph, strategies: Any, flows: ndarray, visits: ndarray, probs: ndarray) -> None:
    """Move each player's `flows` on from slot to slot, until all of them rest at the ends.

    Unless `visits` is empty, note there what passes through each of the first player's decisions.
    """
    for row, node in enumerate(graph.nodes):
        for player in range(2):
            strategy = strategies[player]
            known = False  # whether `probs` holds for every rank of the node
            for rank in range(node.ranks):
                flow = flows[player, node.slot + rank]
                if flow == 0:
                    continue
                flows[player, node.slot + rank] = 0
                if player == 0 and len(visits):
                    visits[node.first + rank] = flow
                if not known:
                    edge_probs(graph, strategy, row, rank, probs)
                    known = _by_node(graph, strategy)
                for index, edge in enumerate(graph.edges[edges_of(node)]):
                    if probs[index] > 0:
                        mover = player if edge.keeps else 1 - player
                        flows[mover, next_slot(graph, node, edge, rank)] += flow * probs[index]


@kernel
def cost(graph: Graph, strategy: Any, values: ndarray, visits: ndarray, costs: ndarray, scratch: ndarray) -> None:
    """Fill in what a strategy gives away, beside perfect play's `values`, at each decision that it visits."""
    for row in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[row]
        for rank in range(node.ranks):
            if visits[node.first + rank] > 0:
                if not node.opens:
                    values[node.slot + rank] = _best(
                        _action_values(graph, node, rank, values, values, scratch), scratch
                    )[1]
                edge_probs(graph, strategy, row, rank, scratch)
                expected = _expect(graph, node, rank, scratch, values, values)
                costs[node.first + rank] = values[node.slot + rank] - expected


@kernel
def action_values(graph: Graph, values: ndarray, rows: ndarray, decisions: ndarray, q: ndarray, out: ndarray) -> None:
    """Fill in each legal action's value at these decisions, from perfect play's `values`, which are only read."""
    for index, row in enumerate(rows):
        node = graph.nodes[row]
        rank = decisions[index] - node.first
        if not node.opens:
            _action_values(graph, node, rank, values, values, out[index])
            continue
        for edge in graph.edges[edges_of(node)]:
            out[index, edge.action] = 0.0
        for edge in graph.edges[edges_of(node)]:
            value = _best(_action_values(graph, second_flip(graph, row, edge), rank, values, values, q), q)[1]
            out[index, edge.action] += edge.ways / edge.places * value


@kernel
def mark_first_flips(graph: Graph, marked: ndarray) -> None:
    """Mark the decisions at which no sort is turned."""
    for node in graph.nodes:
        for rank in range(node.ranks):
            marked[node.first + rank] = node.opens


@kernel
def mark_second_flips(graph: Graph, strategy: Any, reached: ndarray, marked: ndarray, probs: ndarray) -> None:
    """Mark the decisions to which a strategy's first flips can lead. `reached` is by slot, and starts clear."""
    for row, node in enumerate(graph.nodes):
        for rank in range(node.ranks):
            marked[node.first + rank] = reached[node.slot + rank]
            reached[node.slot + rank] = False
            if node.opens:
                edge_probs(graph, strategy, row, rank, probs)
                for index, edge in enumerate(graph.edges[edges_of(node)]):
                    reached[next_slot(graph, node, edge, rank)] = probs[index] > 0


@kernel
def mix_at(graph: Graph, strategy: Any, row: int, decision: int, probs: ndarray, mix: ndarray) -> None:
    """Add up in `mix` the probability of each action at one decision, which is of the node in this row."""
    node = graph.nodes[row]
    edge_probs(graph, strategy, row, decision - node.first, probs)
    for index, edge in enumerate(graph.edges[edges_of(node)]):
        mix[edge.action] += probs[index]
