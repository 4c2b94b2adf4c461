"""A replay in words, for the terminal and for the captions of a GIF."""

from collections.abc import Sequence

from agents.displays.wording import cost_text, first_few
from agents.reports.review import Turn, review
from agents.reports.scores import Scale
from duel_core.display.guide import Guide
from duel_core.engine.replay import Replay
from duel_core.engine.spaces import AGENTS
from duel_core.registry import name_of

_LONGEST_NAME = 60


def printable(name: str) -> str:
    """Return a name cut to length, with any control character, which could steer a terminal, spelled out."""
    name = name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)


def names(replay: Replay) -> tuple[str, str]:
    """Return what to call the two players. If they have one name, each gets its seat's number too."""
    first, second = (printable(name).strip() or agent for name, agent in zip(replay.players, AGENTS, strict=True))
    return (f"{first} 0", f"{second} 1") if first == second else (first, second)


def seating(replay: Replay) -> str:
    """Say who sits where. As in the pictures, the seats have the game's own names for them, if it has any."""
    seats = replay.game.guide().seats
    seated = zip(AGENTS if seats == Guide.seats else seats, names(replay), strict=True)
    return ", ".join(seat if name == seat else f"{seat}: {name}" for seat, name in seated)


def forfeit(replay: Replay) -> list[str]:
    """Return the line that tells of a forfeit, or no line if the game had none."""
    return [] if replay.forfeit is None else [f"{names(replay)[replay.forfeit]} forfeited with an illegal action."]


def pages(replay: Replay, *, costs: bool = True) -> list[str]:
    """Return a page of text for the start, for each move, and for any forfeit. The last also sums up the costs."""
    game = replay.game
    guide = game.guide()
    scale = Scale.of(game)
    views = replay.views()
    players = names(replay)
    turns = review(replay, costs=costs)
    written = [[f"The start of {name_of(game)} ({seating(replay)})", "", guide.board(views[0], players)]]
    for number, turn in enumerate(turns, 1):
        heading = f"Move {number} of {len(turns)}, by {players[turn.seat]}: {guide.either(turn.before, [turn.move])}"
        written.append([heading, "", guide.board(turn.after, players)])
        if remarks := [*guide.narrate(turn.before, turn.after, players, turn.move), *_cost_lines(turn, scale)]:
            written[-1] += ["", *remarks]
    if replay.forfeit is not None:
        written.append([*forfeit(replay), "", guide.board(views[-1], players)])
    if costs and turns:
        if reason := game.why_unsolvable():
            written[-1] += ["", f"The moves have no costs: {reason}."]
        else:
            written[-1] += ["", *(_total_cost(turns, seat, players[seat], scale) for seat in range(2))]
    return ["\n".join(lines) for lines in written]


def _cost_lines(turn: Turn, scale: Scale) -> list[str]:
    if turn.cost is None:
        return []
    if not turn.cost:
        return ["Cost: none."]
    return [f"Cost: {cost_text(turn.cost, scale)}. Best: {first_few(turn.best)}."]


def _total_cost(turns: Sequence[Turn], seat: int, name: str, scale: Scale) -> str:
    """Say what one seat's moves cost in all, and which of them cost most."""
    costs = {number: turn.cost for number, turn in enumerate(turns, 1) if turn.seat == seat and turn.cost}
    if not costs:
        return f"No move by {name} cost anything."
    worst = max(costs, key=costs.__getitem__)
    total = cost_text(sum(costs.values()), scale)
    return f"{name} gave away {total} in all; the costliest was move {worst}, at {cost_text(costs[worst], scale)}."
