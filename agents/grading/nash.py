"""An equilibrium of a symmetric zero-sum game, such as a ladder's table or a population's."""

import numpy as np


def weights(payoffs: np.ndarray) -> list[float]:
    """A mix of the rows that no column beats, where `payoffs[row, column]` is what the row earns from the column.

    Of many, it is the mean of those that favour each row most. So only a row that is in no equilibrium gets none.
    """
    from scipy.optimize import linprog  # slow to import

    count = len(payoffs)
    payoffs = np.round(payoffs, 7)  # a difference below this is rounding
    constraints = {"A_ub": payoffs, "b_ub": np.zeros(count), "A_eq": np.ones((1, count)), "b_eq": [1]}
    results = [linprog(-favoured, **constraints) for favoured in np.eye(count)]
    mix = np.mean([result.x for result in results if result.success], axis=0).round(9).clip(0) + 0.0  # never -0.0
    return (mix / mix.sum()).tolist()
