"""A replay in words, for the terminal and for the captions of a GIF."""

from collections.abc import Sequence

from agents.games import name_of
from agents.watch.review import Turn, review
from duel_core.base import AGENTS
from duel_core.replay import Replay

_LONGEST_NAME = 60
_MOST_NAMED = 4  # of the best moves


def printable(name: str) -> str:
    """A name as typed, except that a control character, which could steer a terminal, is spelled out."""
    name = name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)


def names(replay: Replay) -> tuple[str, str]:
    """What to call the seats. Players with one name are told apart."""
    first, second = (printable(name).strip() or agent for name, agent in zip(replay.players, AGENTS, strict=True))
    return (f"{first} 0", f"{second} 1") if first == second else (first, second)


def seating(replay: Replay) -> str:
    """Who sits where, as the boards name only the seats."""
    seated = zip(AGENTS, names(replay), strict=True)
    return ", ".join(agent if name == agent else f"{agent}: {name}" for agent, name in seated)


def forfeit(replay: Replay) -> list[str]:
    return [] if replay.forfeit is None else [f"{names(replay)[replay.forfeit]} forfeited with an illegal action."]


def pages(replay: Replay, *, costs: bool = True) -> list[str]:
    """A page for the start, one for each move, and one for any forfeit. The last also sums the game up."""
    game, views, called, turns = replay.game, replay.views(), names(replay), review(replay, costs=costs)
    written = [[f"The start of {name_of(game)} ({seating(replay)})", "", game.text(views[0])]]
    for number, turn in enumerate(turns, 1):
        told = [*game.narrate(turn.before, turn.after, called, turn.move), *_verdict(turn)]
        heading = f"Move {number} of {len(turns)}, by {called[turn.seat]}: {turn.name}"
        written.append([heading, "", game.text(turn.after), *([""] if told else []), *told])
    if replay.forfeit is not None:
        written.append([*forfeit(replay), "", game.text(views[-1])])
    if costs and turns:
        reason = game.why_unsolvable()
        summary = [f"The moves have no costs: {reason}."] if reason else [_total(turns, s, called[s]) for s in range(2)]
        written[-1] += ["", *summary]
    return ["\n".join(lines) for lines in written]


def _amount(cost: float) -> str:
    return f"{cost:.3f}" if cost >= 0.0005 else "under 0.001"


def _verdict(turn: Turn) -> list[str]:
    if turn.cost is None:
        return []
    if not turn.cost:
        return ["Cost: none."]
    rest = len(turn.best) - _MOST_NAMED
    more = f" and {rest} more" if rest > 0 else ""
    return [f"Cost: {_amount(turn.cost)}. Best: {', '.join(turn.best[:_MOST_NAMED])}{more}."]


def _total(turns: Sequence[Turn], seat: int, name: str) -> str:
    costs = {number: turn.cost for number, turn in enumerate(turns, 1) if turn.seat == seat and turn.cost}
    if not costs:
        return f"No move by {name} cost anything."
    worst = max(costs, key=costs.__getitem__)
    total, most = _amount(sum(costs.values())), _amount(costs[worst])
    return f"{name} gave away {total} in all; the costliest was move {worst}, at {most}."
