"""A finished game, decision by decision: an agent's odds beside `perfect`'s, and what they give away."""

from typing import Any, NamedTuple

import numpy as np

from agents.grading.mistakes import SMALLEST_COST
from agents.grading.strategies import members_of
from agents.loading import any_agent
from agents.reports import commentary
from duel_cli.coach import why_ungraded
from duel_cli.web.scenes import scenery
from duel_core import Agent, Game
from duel_core.agent import one_hot
from duel_core.engine.replay import Replay
from duel_core.game import PERFECT
from duel_core.translation import recode_odds
from duel_core.view import VIEW_ENCODING, observe, view_of


class Answers(NamedTuple):
    odds: np.ndarray  # [decision, move]. As in the envs, those of illegal actions are spread over the legal ones
    illegal: np.ndarray  # [decision]: how much was spread
    sampled: bool  # whether these are one sample of the agent's play, and not its true odds


def study(replay: Replay, agent: Agent) -> dict[str, Any]:
    """A step for each move, as its mover saw it, and a last one for the end."""
    game, public, names = replay.game, replay.views(), commentary.names(replay)
    guide, stage = game.guide(), scenery(game)
    seats, played = np.array(replay.moves, np.int64).reshape(-1, 2).T.copy()
    states = replay.states()[: len(seats)]
    masks = observe(game, states, seats, game.encoding())[1]

    odds, illegal, sampled = np.zeros(masks.shape), np.zeros(len(seats)), False
    for own in (seats == seat for seat in np.unique(seats)):
        answers = _answers(game, agent, states[own], seats[own], played[own])
        odds[own], illegal[own], sampled = answers.odds, answers.illegal, sampled or answers.sampled

    by_move, by_step = {"agent": odds}, {"illegal": illegal}
    if len(seats) and game.why_unsolvable() is None:
        values, perfect = game.solve().move_values(states, seats)
        best = np.nanmax(values, axis=1)
        costs = _cleaned(best[:, None] - values)
        by_move |= {"perfect": perfect, "cost": costs}
        by_step |= {"value": best, "risk": _cleaned((odds * costs).sum(axis=1))}
        if not (game.solve().in_turns or sampled):  # in turns, a rival gains nothing more by knowing the odds
            by_step["exposure"] = _exposures(game, states, seats, odds)

    steps = []
    for row, (seat, move) in enumerate(replay.moves):
        view = view_of(game, states, row, seat)
        moves = [entry | _at(by_move, row, entry["move"]) for entry in stage.moves(view, seat, masks[row])]
        told = guide.narrate(public[row], public[row + 1], names, move)
        step = {"scene": stage.scene(view, names), "seat": seat, "played": move, "moves": moves, "told": told}
        steps.append(step | _at(by_step, row))
    end = {"scene": stage.scene(public[-1], names), "moves": [], "told": commentary.forfeit(replay)}
    return {
        "names": names,
        "graded": game.why_unsolvable() is None,
        "winner": replay.winner,
        "steps": [*steps, end],
        "seated": [seat for seat, name in enumerate(replay.players) if name == agent.name],
        "notes": _notes(game, agent, sampled),
    }


def _at(figures: dict[str, np.ndarray], *index: int) -> dict[str, float]:
    return {name: float(array[index]) for name, array in figures.items()}


def _cleaned(costs: np.ndarray) -> np.ndarray:
    """With 0 in place of rounding noise, and of an illegal move's NaN."""
    return np.where(costs > SMALLEST_COST, costs, 0.0)


def _notes(game: Game, agent: Agent, sampled: bool) -> list[str]:
    """What a reader must know to make sense of the odds."""
    members = [member for member, _ in members_of(agent)]
    notes = [
        agent.members and "It is a mixture. Each member counts by how well it fits this seat's moves so far.",
        any(member.greedy for member in members) and "Greedy play: it takes its likeliest action, and never samples.",
        any(member.stateful for member in members) and "It has memory, and was first shown this seat's earlier turns.",
        sampled and "It may choose at random, and does not give its odds, so these show one sample of its play.",
        why_ungraded(game),
    ]
    return [note for note in notes if isinstance(note, str)]


def _exposures(game: Game, states: np.ndarray, seats: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """What a rival who knows these odds gains at each decision: a report's cost of a mistake."""
    solution = game.solve()
    decisions = solution.locate(observe(game, states, seats, solution.encoding)[0])
    perfect = solution.table(solution.rung(PERFECT))
    strategy = perfect.copy()
    strategy[decisions] = recode_odds(game, states, seats, odds, game.encoding(), solution.encoding)
    return _cleaned(solution.faults(strategy, perfect)[1][decisions])


def _answers(game: Game, agent: Agent, states: np.ndarray, seats: np.ndarray, played: np.ndarray) -> Answers:
    """One seat's decisions are put to the agent in its own encoding, and in order, as it may have memory."""
    if agent.members:
        return _mixed_answers(game, agent, states, seats, played)
    if agent.policy is None:
        agent = any_agent.load(game, agent, encoding=VIEW_ENCODING)
    own = game.encoding(agent.encoding)
    seen: Any
    seen, masks = observe(game, states, seats, own)
    if agent.encoding == VIEW_ENCODING:
        seen = [view_of(game, states, row, seat) for row, seat in enumerate(seats.tolist())]
    memory, odds, sampled = agent.initial_state(1, 0), np.zeros(masks.shape), agent.draws
    for row in range(len(seats)):
        answer, memory = agent.step(seen[row : row + 1], masks[row : row + 1].copy(), memory)
        sampled |= answer.ndim == 1 and not agent.deterministic
        odds[row] = one_hot(answer, own.actions)[0] if answer.ndim == 1 else answer[0] / answer.sum()
    return Answers(recode_odds(game, states, seats, odds, own, game.encoding()), (odds * ~masks).sum(axis=1), sampled)


def _mixed_answers(game: Game, mixture: Agent, states: np.ndarray, seats: np.ndarray, played: np.ndarray) -> Answers:
    """Each member counts by its weight, times the chance that it would have made the seat's moves so far."""
    members, first = zip(*members_of(mixture), strict=True)
    odds, illegal, sampled = zip(*(_answers(game, member, states, seats, played) for member in members), strict=True)
    weights = [np.array(first)]
    for row, move in enumerate(played[:-1]):
        fits = weights[-1] * [each[row, move] for each in odds]
        weights.append(fits / fits.sum() if fits.any() else weights[-1])  # a move that none would make tells nothing
    return Answers(np.einsum("dm,mda->da", weights, odds), np.einsum("dm,md->d", weights, illegal), any(sampled))
