"""An equilibrium of a tree, by the linear program of the sequence form (Koller, Megiddo and von Stengel)."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from duel_core.grader import Strategy
from duel_core.tree.grader import TreeGrader
from duel_core.tree.walk import EMPTY


def _constraints(grader: TreeGrader, seat: int) -> tuple[np.ndarray, sparse.csc_array]:
    """A seat's sequences, and the matrix that takes any plan over them to (0, ..., 0, 1).

    Each decision has a row: its actions' sequences, less the one that leads to it. The last row is the empty sequence.
    """
    numbers = np.flatnonzero(grader.tree.decisions["seat"] == seat)
    count = len(numbers)
    owners, actions = np.nonzero(grader.masks[numbers])
    sequences = np.append(numbers[owners] * grader.encoding.actions + actions, grader.sequences - 1)
    parents = grader.tree.decisions["before"][numbers] % grader.sequences
    rows = np.concatenate([owners, [count], np.arange(count)])
    columns = np.concatenate([sequences, parents])
    signs = np.repeat([1.0, -1.0], [len(sequences), count])
    return sequences, sparse.csc_array((signs, (rows, columns)), (count + 1, grader.sequences))[:, sequences]


def equilibrium(grader: TreeGrader) -> Strategy:
    """A Nash equilibrium. Player_0's plan is the program's solution, and player_1's is that of its dual."""
    first, first_constraints = _constraints(grader, 0)
    second, second_constraints = _constraints(grader, 1)
    scaled = grader.stakes / (np.abs(grader.stakes).max() or 1.0)
    payoffs = sparse.csr_array((scaled, tuple(grader.ends)), (grader.sequences,) * 2)[first][:, second]
    # The variables are player_0's plan, and then what it secures at each of player_1's decisions, and in all.
    values = second_constraints.shape[0]
    equations = first_constraints.shape[0]
    result = linprog(
        np.append(np.zeros(len(first) + values - 1), -1.0),
        A_ub=sparse.hstack([-payoffs.T, second_constraints.T]),
        b_ub=np.zeros(len(second)),
        A_eq=sparse.hstack([first_constraints, sparse.csc_array((equations, values))]),
        b_eq=np.append(np.zeros(equations - 1), 1.0),
        bounds=[(0, None)] * len(first) + [(None, None)] * values,
    )
    if not result.success:
        raise RuntimeError(f"the linear program of {grader.game!r} was not solved: {result.message}")
    plan = np.zeros(grader.sequences)
    plan[first] = result.x[: len(first)]
    plan[second] = -result.ineqlin.marginals
    plan[EMPTY] = 1.0
    return grader.from_plan(np.where(plan > 1e-12, plan, 0.0))
