"""Reading replays, and refusing any that is damaged or breaks the rules."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from duel_core import Game, InputError
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.replay import FORMAT, Replay
from duel_core.io import inputs, stored
from duel_core.registry import stored_game

_WHAT = "the replay"
_Seat = Annotated[int, Meta(ge=0, le=1)]


def load_replay(path: str | Path) -> Replay:
    """Read a saved game, and play it through to check it.

    Args:
        path: A file that `Replay.save` or `duel play --save` wrote.

    Raises:
        InputError: The file is no replay, or one of its moves breaks the rules.
    """
    data = inputs.read_json(path)
    try:
        return from_dict(data)
    except ValueError as error:  # a game of the user's may raise a plain one
        raise InputError(f"{path}: {error}") from None


def from_dict(data: Any) -> Replay:
    """Return the replay that `Replay.to_dict` gave this data for. The game is played through, to check it."""
    stored.format_version(inputs.fields(data, "a replay", ("format",)), _WHAT, FORMAT)
    inputs.fields(data, _WHAT, ("game", "version", "rules", "players", "winner", "moves"))
    version = _as(int, data["version"], "the game's version must be a whole number")
    rules = _as(dict[str, Any], data["rules"], "rules must be a dict of rule options")
    game = stored_game(data["game"], version, rules)
    secrets = inputs.fields(data, _WHAT, (game.secret_option,))[game.secret_option]
    start = game.opening() if data.get("start") is None else game.state_of(data["start"])
    game.fix_secrets(start.copy(), secrets)  # only to refuse impossible ones
    batch = GameBatch(game, 1)
    batch.begin(start, secrets)
    if batch.posed is None and game.drawn_start(batch.states):
        raise InputError("the replay lacks its start, which this game draws")

    # One move beyond the longest game is sure to be refused, so the rest need not be read.
    moves = _as(list, data["moves"], "moves must be a list")[: game.longest + 1]
    replay = Replay(
        game=game,
        start=batch.posed,
        secrets=game.secrets(batch.states),
        moves=tuple(_move(game, number, move) for number, move in enumerate(moves, 1)),
        players=_as(tuple[str, str], data["players"], "players must be a list of two names"),
        forfeit=_as(_Seat | None, data.get("forfeit"), "the seat that forfeits must be 0 or 1"),
    )
    given = _as(int | str, data["winner"], 'the winner must be 0, 1 or "shared"')
    winner = replay.winner
    if str(given).strip().lower().removesuffix(".0") != str(winner):
        raise InputError(f"the winner is given as {inputs.shown(given)}, but by the moves it is {winner!r}")
    return replay


def _as(wanted_type: Any, value: Any, rule: str) -> Any:
    """Return a field as this type, or raise an error that states the rule in plain words: people edit these files."""
    try:
        return stored.convert(value, wanted_type, _WHAT)
    except InputError:
        raise InputError(f"{rule}, not {inputs.shown(value)}") from None


def _move(game: Game, number: int, entry: Any) -> tuple[int, int]:
    """Return the seat and the action of an entry in a replay's list of moves."""
    seat, name = _as(tuple[Any, str | int], entry, f"move {number} must be a seat and a move's name")
    try:
        return inputs.whole_number(seat, "the seat", 0, 1), game.parse_move(str(name))
    except ValueError as error:
        raise InputError(f"move {number}, {inputs.shown(entry)}, cannot be read: {error}") from None
