"""Every flip between the nodes of Sorts, found by playing the rules.

A *turn* is a node with no sort turned, and after it the nodes of its second flip. Nothing outside a turn leads to
those, so a pass over the graph needs its figures for them only briefly. It keeps figures in *slots*: one for each first
flip's decision, one for each way to end, and a few that the second flips of all turns use in succession.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.functions import Sight
from duel_core.compiled.jit import Record, compiled, kernel, wide
from duel_core.io.cache import Arrays
from sorts_env import rungs
from sorts_env.board import STATE
from sorts_env.observation import LETTERS, allowed, places_of
from sorts_env.positions import Numbering, board_node, pose
from sorts_env.rules import play

NODE = np.dtype(
    [
        ("number", "i4"),
        ("first", "i4"),  # its first decision
        ("slot", "i4"),  # and that decision's slot
        ("first_edge", "i4"),
        ("edge_count", "u1"),
        ("opens", "?"),  # no sort is turned
        ("ranks", "i2"),  # how many decisions it has: one for each rank of the mover's stick
        ("claimed", "u2"),
    ]
)
EDGE = np.dtype(
    [
        ("target", "i4"),  # the first slot of the next node, or of an end
        ("claims", "u1"),  # the letter claimed, from 1; or 0
        ("keeps", "u1"),  # 1 if the same player moves next
        ("action", "u1"),
        ("ways", "u1"),  # so many of the action's `places` lead here
        ("places", "u1"),
    ]
)
EDGES_A_PAIR = 2  # no node has more


class Graph(NamedTuple):
    """The nodes of one set of rules, and the flips between them."""

    nodes: ndarray  # those that can occur, in order; a node's index here is its row
    edges: ndarray
    next_rank: ndarray  # [claimed letters, edge's claims, edge's keeps, rank]: the rank of the next mover's stick
    ends: ndarray  # [claimed letters]: the first slot of a game that ends with these. The last entry counts all slots


def build(rules: ndarray, numbering: Numbering) -> Arrays:
    """A graph as arrays for the cache. Records go as bytes, which NumPy reads several times faster."""
    pairs = int(rules[0]["pairs"])
    counts = numbering.counts
    numbers = np.flatnonzero(np.diff(numbering.first))
    turned = numbers % (2 * pairs + 1)
    nodes = np.zeros(len(numbers), NODE)
    nodes["number"] = numbers
    nodes["first"] = numbering.first[numbers]
    nodes["opens"] = turned == 0
    nodes["ranks"] = numbering.first[numbers + 1] - numbering.first[numbers]

    # The first flips' slots come first, then those that the second flips share, and then the ends'.
    lasting = np.cumsum(np.r_[0, nodes["ranks"] * nodes["opens"]])
    nodes["slot"] = np.where(turned == 0, lasting[:-1], lasting[-1] + (turned - 1) * counts.max())
    ends = lasting[-1] + 2 * pairs * counts.max() + np.cumsum(np.r_[0, counts])
    slots = np.zeros(len(numbering.first), np.int32)
    slots[numbers] = nodes["slot"]

    edges = np.empty(len(nodes) * EDGES_A_PAIR * pairs, EDGE)  # pages that stay unused cost no memory
    count = _find_edges(rules, nodes, slots, ends, np.zeros(2, STATE), edges)
    next_rank = _next_ranks(rules[0]["worths"][:pairs].tolist(), numbering)
    return {"nodes": nodes.view("u1"), "edges": edges[:count].view("u1"), "next_rank": next_rank, "ends": ends}


def from_arrays(arrays: Arrays) -> Graph:
    """The graph whose arrays `build` returned."""
    return Graph(arrays["nodes"].view(NODE), arrays["edges"].view(EDGE), arrays["next_rank"], arrays["ends"])


def _next_ranks(worths: list[int], numbering: Numbering) -> ndarray:
    """The table `Graph.next_rank`."""
    next_rank = np.zeros((len(numbering.counts), 1 + len(worths), 2, numbering.sticks.shape[1]), np.uint16)
    for claimed, count in enumerate(numbering.counts):
        for claims, worth in enumerate([0, *worths]):
            letter = 1 << (claims - 1) if claims else 0
            if not claimed & letter:
                own = numbering.rank[claimed | letter, numbering.sticks[claimed, :count] + worth]
                rivals = numbering.counts[claimed | letter] - 1 - own  # the rival's rank mirrors the mover's
                next_rank[claimed, claims, :, :count] = rivals, own
    return next_rank


@kernel
def _find_edges(
    rule_row: ndarray, nodes: ndarray, slots: ndarray, ends: ndarray, scratch: ndarray, edges: ndarray
) -> int:
    """Play every flip at every node, fill in the edges, and return their number. `scratch` holds two states."""
    rules = rule_row[0]
    before, after = scratch[0], scratch[1]
    count = 0
    for node in nodes:
        pose(rules, before, wide(node.number), 0)
        node.first_edge = count
        node.claimed = before.board.claimed
        for action in bits.each(allowed(rules, Sight(before.board, 0, 0), LETTERS)):
            places = places_of(rules, before.board, action)
            left = places
            while left:
                place = bits.lowest(left)
                same_letter = left & (3 << (place & ~1))  # a letter's two places are neighbours
                left ^= same_letter
                scratch[1] = before
                play(rules, after, 0, place)
                taken = wide(after.board.claimed ^ before.board.claimed)
                edge = edges[count]
                edge.target = slots[board_node(rules, after.board)] if after.board.movers else ends[after.board.claimed]
                edge.claims = 1 + bits.lowest(taken) if taken else 0
                edge.keeps = after.board.movers == 1
                edge.action = action
                edge.ways = bits.count(same_letter)
                edge.places = bits.count(places)
                count += 1
        node.edge_count = count - node.first_edge
    return count


@compiled
def edges_of(node: Record) -> slice:
    """Where a node's edges lie in `Graph.edges`."""
    return slice(wide(node.first_edge), node.first_edge + wide(node.edge_count))


@compiled
def next_slot(graph: Graph, node: Record, edge: Record, rank: int) -> int:
    """The slot to which an edge leads from a node's decision of this rank."""
    return wide(edge.target) + wide(graph.next_rank[node.claimed, edge.claims, edge.keeps, rank])


@compiled
def second_flip(graph: Graph, row: int, edge: Record) -> Record:
    """The node to which an edge leads from the first flip in this row."""
    later = row + 1
    while graph.nodes[later].slot != edge.target:
        later += 1
    return graph.nodes[later]


@kernel
def pose_decisions(
    rules: ndarray, nodes: ndarray, sticks: ndarray, rows: ndarray, decisions: ndarray, states: ndarray
) -> None:
    """Set up a state for each decision. `rows` has the decisions' nodes."""
    for index, row in enumerate(rows):
        node = nodes[row]
        pose(rules[0], states[index], wide(node.number), wide(sticks[node.claimed, decisions[index] - node.first]))


@kernel
def tabulate(rule_row: ndarray, nodes: ndarray, rung: int, tables: Any, scratch: ndarray, sets: ndarray) -> None:
    """The actions that a rung picks among, by node and throw of its coins, for a rung that ignores the sticks."""
    rules = rule_row[0]
    state = scratch[0]
    for row, node in enumerate(nodes):
        pose(rules, state, wide(node.number), 0)
        for dice in range(sets.shape[1]):
            chosen = rungs.choices(rules, tables, Sight(state.board, 0, 0), rung, dice)
            for action in bits.each(allowed(rules, Sight(state.board, 0, 0), LETTERS)):
                if chosen & places_of(rules, state.board, action):
                    sets[row, dice] |= 1 << action
