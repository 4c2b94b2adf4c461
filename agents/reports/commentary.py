"""A replay in words, for the terminal and for the captions of a GIF."""

from collections.abc import Sequence

from agents.reports.review import Turn, review
from agents.reports.tables import cost_text
from agents.results.scores import Scale
from duel_core.display.guide import Guide
from duel_core.engine.replay import Replay
from duel_core.engine.spaces import AGENTS
from duel_core.registry import name_of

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
    """Who sits where. The seats are called as in the pictures: by the game's own names for them, if it has any."""
    seats = replay.game.guide().seats
    seated = zip(AGENTS if seats == Guide.seats else seats, names(replay), strict=True)
    return ", ".join(seat if name == seat else f"{seat}: {name}" for seat, name in seated)


def forfeit(replay: Replay) -> list[str]:
    return [] if replay.forfeit is None else [f"{names(replay)[replay.forfeit]} forfeited with an illegal action."]


def pages(replay: Replay, *, costs: bool = True) -> list[str]:
    """A page for the start, one for each move, and one for any forfeit. The last also sums the game up."""
    game, views, called, turns = replay.game, replay.views(), names(replay), review(replay, costs=costs)
    guide, scale = game.guide(), Scale.of(game)
    written = [[f"The start of {name_of(game)} ({seating(replay)})", "", guide.board(views[0], called)]]
    for number, turn in enumerate(turns, 1):
        told = [*game.guide().narrate(turn.before, turn.after, called, turn.move), *_verdict(turn, scale)]
        heading = f"Move {number} of {len(turns)}, by {called[turn.seat]}: {guide.either(turn.before, [turn.move])}"
        written.append([heading, "", guide.board(turn.after, called), *([""] if told else []), *told])
    if replay.forfeit is not None:
        written.append([*forfeit(replay), "", guide.board(views[-1], called)])
    if costs and turns:
        if reason := game.why_unsolvable():
            written[-1] += ["", f"The moves have no costs: {reason}."]
        else:
            written[-1] += ["", *(_total(turns, seat, called[seat], scale) for seat in range(2))]
    return ["\n".join(lines) for lines in written]


def _verdict(turn: Turn, scale: Scale) -> list[str]:
    if turn.cost is None:
        return []
    if not turn.cost:
        return ["Cost: none."]
    rest = len(turn.best) - _MOST_NAMED
    more = f" and {rest} more" if rest > 0 else ""
    return [f"Cost: {cost_text(turn.cost, scale)}. Best: {', '.join(turn.best[:_MOST_NAMED])}{more}."]


def _total(turns: Sequence[Turn], seat: int, name: str, scale: Scale) -> str:
    costs = {number: turn.cost for number, turn in enumerate(turns, 1) if turn.seat == seat and turn.cost}
    if not costs:
        return f"No move by {name} cost anything."
    worst = max(costs, key=costs.__getitem__)
    total, most = cost_text(sum(costs.values()), scale), cost_text(costs[worst], scale)
    return f"{name} gave away {total} in all; the costliest was move {worst}, at {most}."
