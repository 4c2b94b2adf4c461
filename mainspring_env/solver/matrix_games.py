"""Equilibria of many zero-sum matrix games at once.

Saddle points settle most of them. The rest lose their dominated strategies and become the blocks of one linear
programme, since a call to HiGHS costs far more than a small block does.
"""

import numpy as np
from numpy import ndarray
from scipy import sparse
from scipy.optimize import linprog

from duel_core.compiled.jit import kernel
from duel_core.solution import TIE

_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


@kernel
def _find_undominated(payoffs: ndarray, keep: ndarray) -> None:
    """Clear `keep` for each row that another kept row equals or beats in every column."""
    for row in range(len(payoffs)):
        for other in range(len(payoffs)):
            if other != row and keep[other]:
                column = 0
                while column < payoffs.shape[1] and payoffs[other, column] >= payoffs[row, column] - 1e-13:
                    column += 1
                if column == payoffs.shape[1]:
                    keep[row] = False
                    break


def _undominated(payoffs: ndarray) -> ndarray:
    """The rows of a game that are left when the weakly dominated ones are dropped."""
    keep = np.ones(len(payoffs), np.bool_)
    _find_undominated(np.ascontiguousarray(payoffs), keep)
    return np.flatnonzero(keep)


def _one_hot(columns: ndarray, width: int) -> sparse.coo_array:
    """The matrix with a row for each of these columns, which has a 1 there."""
    return sparse.coo_array((np.ones(len(columns)), (np.arange(len(columns)), columns)), (len(columns), width))


def _optimise(payoffs: ndarray, least: ndarray | None = None, objective: ndarray | None = None) -> ndarray:
    """For each game, the row player's maximin mix; or, of those that secure `least`, the best by its `objective`."""
    games, size, _ = payoffs.shape
    mixes = np.zeros((games, size))
    if not games:
        return mixes
    kept = []
    blocks = []
    for payoff in payoffs:
        rows = _undominated(payoff)
        columns = _undominated(-payoff[rows].T)
        kept.append(rows)
        blocks.append(-payoff[np.ix_(rows, columns)].T)
    rows = np.concatenate(kept)
    row_games = np.repeat(np.arange(games), [len(own) for own in kept])
    column_games = np.repeat(np.arange(games), [len(block) for block in blocks])

    # The variables are the kept rows' probabilities, then what each game's mix secures against every column.
    bounds = np.tile([0.0, np.inf], (len(rows) + games, 1))
    bounds[len(rows) :, 0] = -np.inf if least is None else least
    if objective is None:
        gains = np.r_[np.zeros(len(rows)), np.ones(games)]
    else:
        gains = np.r_[objective[row_games, rows], np.zeros(games)]
    diagonal = sparse.block_diag([sparse.coo_array(blocks[0]), *blocks[1:]])  # SciPy asks for one sparse block
    result = linprog(
        -gains,
        A_ub=sparse.hstack([diagonal, _one_hot(column_games, games)]),
        b_ub=np.zeros(len(column_games)),
        A_eq=sparse.hstack([_one_hot(row_games, games).T, sparse.coo_array((games, games))]),
        b_eq=np.ones(games),
        bounds=bounds,
        method="highs-ds",
        options=_TOLERANCES,
    )
    if not result.success:
        if least is None:
            raise RuntimeError(f"HiGHS could not solve a matrix game: {result.message}")
        return _optimise(payoffs)  # rounding left no mix that secures `least`; any equilibrium will do
    probs = result.x[: len(rows)]
    mixes[row_games, rows] = np.where(probs > 1e-12, probs, 0)
    return mixes / mixes.sum(axis=1, keepdims=True)


def values(payoffs: ndarray) -> ndarray:
    """Each game's value to the row player, given payoffs by [game, row, column]."""
    maximin = payoffs.min(axis=2).max(axis=1)
    minimax = payoffs.max(axis=1).min(axis=1)
    mixed = minimax - maximin > 1e-12  # the games without a saddle point
    maximin[mixed] = np.einsum("gr,grc->gc", _optimise(payoffs[mixed]), payoffs[mixed]).min(axis=1)
    return maximin


def best_equilibria(payoffs: ndarray, game_values: ndarray, rivals: ndarray) -> ndarray:
    """For each game, of the row player's mixes that secure its value, the best against the rival's mix."""
    earnings = np.einsum("grc,gc->gr", payoffs, rivals)
    secures_value = payoffs.min(axis=2) >= game_values[:, None] - 1e-12
    ideal = secures_value & (earnings >= earnings.max(axis=1, keepdims=True) - TIE)
    mixes = ideal / np.maximum(ideal.sum(axis=1, keepdims=True), 1)
    rest = ~ideal.any(axis=1)
    mixes[rest] = _optimise(payoffs[rest], game_values[rest], earnings[rest])
    return mixes
