"""Sorts as a responder meets it, flip by flip. A stage is a decision, plus their number if it is the rival's."""

from typing import Any

from numpy import ndarray

from duel_core.compiled.jit import compiled, kernel, wide
from sorts_env.solver.graph import Graph, edges_of, next_slot, second_flip
from sorts_env.solver.passes import edge_probs, unasked


@compiled
def _next_stages(graph: Graph, slots: Any, row: int, stage: int, decisions: int, out: ndarray) -> None:
    """Fill in the stage to which each of a node's edges leads.

    `slots` has two tables by slot: the ends' values, and the first flips' decisions.
    """
    values, first_flips = slots
    node = graph.nodes[row]
    rival_moves = stage >= decisions
    rank = stage - rival_moves * decisions - node.first
    for index, edge in enumerate(graph.edges[edges_of(node)]):
        slot = next_slot(graph, node, edge, rank)
        rival_next = rival_moves == (edge.keeps == 1)
        if slot >= graph.ends[0]:
            out[index] = 2 * decisions + 1 + wide(-values[slot] if rival_next else values[slot])
        elif node.opens:
            out[index] = second_flip(graph, row, edge).first + rank + rival_next * decisions
        else:
            out[index] = first_flips[slot] + rival_next * decisions


@kernel
def follow(graph: Graph, slots: Any, row: int, stage: int, decisions: int, out: ndarray) -> None:
    """`_next_stages`, for callers in Python."""
    _next_stages(graph, slots, row, stage, decisions, out)


@kernel
def returns(graph: Graph, slots: Any, strategy: Any, responses: ndarray, scratch: Any, out: ndarray) -> None:
    """Fill in each response's return at each stage. `out` comes with the ends' values, and zeros elsewhere."""
    decisions = len(responses)
    probs, stages = scratch
    for row in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[row]
        for rank in range(node.ranks):
            decision = node.first + rank
            _next_stages(graph, slots, row, decision, decisions, stages)
            for index, edge in enumerate(graph.edges[edges_of(node)]):
                later = stages[index]
                chance = edge.ways / edge.places
                for response in range(responses.shape[1]):
                    plays = responses[decision, response] == edge.action  # as a factor, to spare a branch
                    out[decision, response] += plays * chance * out[later, response]
            if unasked(graph, strategy, decision):
                continue
            _next_stages(graph, slots, row, decisions + decision, decisions, stages)
            edge_probs(graph, strategy, row, rank, probs)
            for index in range(node.edge_count):
                later = stages[index]
                for response in range(responses.shape[1]):
                    out[decisions + decision, response] += probs[index] * out[later, response]


@kernel
def tabulate(graph: Graph, strategy: Any, probs: ndarray, table: ndarray) -> None:
    """Add up a strategy's probabilities, by [decision, action]."""
    for row, node in enumerate(graph.nodes):
        for rank in range(node.ranks):
            if not unasked(graph, strategy, node.first + rank):
                edge_probs(graph, strategy, row, rank, probs)
                for index, edge in enumerate(graph.edges[edges_of(node)]):
                    table[node.first + rank, edge.action] += probs[index]
