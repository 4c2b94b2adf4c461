"""An equilibrium of a tree, by the linear program of the sequence form (Koller, Megiddo and von Stengel)."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from duel_core.grader import Strategy
from duel_core.tree.grader import TreeGrader
from duel_core.tree.walk import EMPTY


def _flows(grader: TreeGrader, seat: int) -> tuple[np.ndarray, sparse.csc_array]:
    """A seat's sequences, and the matrix that takes any plan over them to (0, ..., 0, 1)."""
    own = grader.tree.decisions[chosen := np.flatnonzero(grader.tree.decisions["seat"] == seat)]
    rows, actions = np.nonzero(grader.masks[chosen])
    sequences = np.append(chosen[rows] * grader.encoding.actions + actions, grader.sequences - 1)
    places = np.r_[rows, len(own), : len(own)], np.r_[sequences, own["before"] % grader.sequences]
    signs = np.repeat([1.0, -1.0], [len(sequences), len(own)])
    return sequences, sparse.csc_array((signs, places), (len(own) + 1, grader.sequences))[:, sequences]


def equilibrium(grader: TreeGrader) -> Strategy:
    """Player_0's plan is the program's solution, and player_1's is that of its dual."""
    (first, own), (second, rival) = _flows(grader, 0), _flows(grader, 1)
    scaled = grader.stakes / (np.abs(grader.stakes).max() or 1.0)
    payoffs = sparse.csr_array((scaled, tuple(grader.ends)), (grader.sequences,) * 2)[first][:, second]
    # The variables are player_0's plan, and then what it secures at each of the rival's decisions, and in all.
    values = rival.shape[0]
    found = linprog(
        np.append(np.zeros(len(first) + values - 1), -1.0),
        A_ub=sparse.hstack([-payoffs.T, rival.T]),
        b_ub=np.zeros(len(second)),
        A_eq=sparse.hstack([own, sparse.csc_array((own.shape[0], values))]),
        b_eq=np.append(np.zeros(own.shape[0] - 1), 1.0),
        bounds=[(0, None)] * len(first) + [(None, None)] * values,
    )
    if not found.success:
        raise RuntimeError(f"the linear program of {grader.game!r} was not solved: {found.message}")
    plan = np.zeros(grader.sequences)
    plan[first], plan[second] = found.x[: len(first)], -found.ineqlin.marginals
    plan[EMPTY] = 1.0
    return grader.from_plan(np.where(plan > 1e-12, plan, 0.0))
