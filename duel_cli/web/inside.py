"""A finished game, decision by decision: an agent's odds beside `perfect`'s, and what each move costs."""

from typing import Any

import numpy as np

from agents.loading import any_agent
from agents.reports import commentary
from duel_cli.coach import why_ungraded
from duel_cli.web.scenes import scenery
from duel_core import Agent, Game, View
from duel_core.engine.replay import Replay
from duel_core.solution import TIE
from duel_core.view import VIEW_ENCODING, observe, view_of


def study(replay: Replay, agent: Agent) -> dict[str, Any]:
    """A step for each move, as its mover saw it, and a last one for the end."""
    game, states, public, names = replay.game, replay.states(), replay.views(), commentary.names(replay)
    guide, stage = game.guide(), scenery(game)
    seats, played = np.array(replay.moves, np.int64).reshape(-1, 2).T.copy()
    views = [view_of(game, states, row, seat) for row, seat in enumerate(seats.tolist())]
    before = states[: len(views)]
    masks = observe(game, before, seats, game.encoding())[1]

    odds = np.zeros(masks.shape)
    for seat in range(2):
        rows = np.flatnonzero(seats == seat)
        odds[rows] = _odds(game, agent, [views[row] for row in rows], masks[rows], played[rows])
    illegal = (odds * ~masks).sum(axis=1, keepdims=True)
    # A random legal move takes an illegal one's place.
    odds = masks * (odds + illegal / masks.sum(axis=1, keepdims=True))

    graded = bool(views) and game.why_unsolvable() is None
    if graded:
        values, perfect = game.solve().move_values(before, seats)
        best = np.nanmax(values, axis=1, keepdims=True)
        costs = np.where(best - values > 100 * TIE, best - values, 0.0)

    steps = []
    for row, (view, seat, move) in enumerate(zip(views, seats.tolist(), played.tolist(), strict=True)):
        moves = [{**entry, "agent": float(odds[row, entry["move"]])} for entry in stage.moves(view, seat, masks[row])]
        step = {"scene": stage.scene(view, names), "seat": seat, "played": move, "moves": moves}
        step |= {"illegal": float(illegal[row, 0]), "told": guide.narrate(public[row], public[row + 1], names, move)}
        if graded:
            for entry in moves:
                entry |= {"perfect": float(perfect[row, entry["move"]]), "cost": float(costs[row, entry["move"]])}
            step |= {"value": float(best[row, 0]), "risk": float(odds[row] @ costs[row])}
        steps.append(step)
    end = {"scene": stage.scene(public[-1], names), "moves": [], "told": commentary.forfeit(replay)}
    return {"names": names, "winner": replay.winner, "steps": [*steps, end], "ungraded": why_ungraded(game)}


def _odds(game: Game, agent: Agent, views: list[View], masks: np.ndarray, played: np.ndarray) -> np.ndarray:
    """An agent's odds at each of one seat's decisions. They are put to it in order, as it may have memory."""
    if agent.members:
        return _mixed_odds(game, agent, views, masks, played)
    agent = any_agent.load(game, agent, encoding=VIEW_ENCODING)
    state, odds = agent.initial_state(1, 0), np.zeros(masks.shape)
    for row, view in enumerate(views):
        answer = agent([view], masks[row : row + 1], state)
        found, state = (answer, None) if state is None else answer
        odds[row] = found[0] / found[0].sum()
    return odds


def _mixed_odds(game: Game, mixture: Agent, views: list[View], masks: np.ndarray, played: np.ndarray) -> np.ndarray:
    """Each member counts by its weight, times the chance that it would have made the seat's moves so far."""
    each = np.array([_odds(game, member, views, masks, played) for member, _ in mixture.members])
    weights, odds = np.array([weight for _, weight in mixture.members]), np.zeros(masks.shape)
    for row, move in enumerate(played):
        odds[row] = weights @ each[:, row]
        if odds[row, move]:  # a move that no member would make says nothing about them
            weights = weights * each[:, row, move] / odds[row, move]
    return odds
