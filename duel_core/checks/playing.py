"""`check_game`: whole games, with every position checked on the way."""

from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np

from duel_core.checks import twins
from duel_core.checks.declarations import check_declarations
from duel_core.checks.positions import Positions, scripted
from duel_core.checks.probe import Probe, movers, random_bits, told
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError

AT_RANDOM, LOWEST, HIGHEST = "at random", "lowest", "highest"  # the last two put off the end for as long as they can
NAMES = ("player_0", "player_1")
POSED_SHARE = 0.25  # of the games, which begin at a `random_position`

Moves = list[tuple[int, int]]


def check_game(game: Game, *, seed: int = 0, positions: int = 500) -> None:
    """Test a game of your own, as Gymnasium's `check_env` tests an env.

    It plays games at random, by the scripted rungs, and so as to last, and checks the masks, observations, rungs,
    views, secrets and results. Then it checks that the compiled functions do what they did as plain Python.

    Args:
        game: The game, under the rule options to test.
        seed: The same seed plays the same games.
        positions: It plays whole games until it has checked at least so many positions.

    Raises:
        AssertionError: The first fault, with the secrets and the moves that lead to it. It is an `InputError` too.
    """
    if not isinstance(game, Game):
        raise InputError(f"check_game takes an instance of a Game, such as Dice(), not {inputs.shown(game)}")
    seed, left = inputs.whole_number(seed, "seed", 0), inputs.whole_number(positions, "positions", 1)
    probe, rng = Probe(game), np.random.default_rng(seed)
    check_declarations(probe)
    checks, styles = Positions(probe), cycle([AT_RANDOM, LOWEST, HIGHEST, *scripted(game)])
    while left > 0:
        left -= _play(probe, checks, next(styles), rng, f"\nFound by check_game(game, seed={seed})")
    probe.compare_compiled()


def _play(probe: Probe, checks: Positions, style: str, rng: np.random.Generator, origin: str) -> int:
    """One game. Returns how many positions it had."""
    game, moves = probe.game, Moves()
    probe.where = f"{origin}, as a game began."
    view = _random_position(probe, rng) if rng.random() < POSED_SHARE else None
    start = game.opening() if view is None else twins.pose(probe, view)
    before = state = probe.deal(start, rng)
    if view is None and (drawn := game.drawn_start(state)):  # as a replay has it
        start = twins.pose(probe, view := drawn.to_dict())
    options = {game.secret_option: twins.secrets_of(probe, state)} | ({} if view is None else {"view": view})
    while True:
        probe.where = (
            f"{origin}, after env.reset(options={options}) and the moves {moves}, as (seat, move)."
            f"\nThe board is {told(state['board'])}."
        )
        checks.check(state, dice := random_bits(rng))
        twins.check_twins(probe, state, dice, rng)
        checks.check_recall(state, dice)
        if len(movers(state)) == 2:
            twins.check_hidden_move(probe, state, dice, rng)
        _check_words(probe, before, state, moves)
        with probe.calling("`elapsed`"):
            then, now = (game.elapsed(each[0]["board"]) for each in (before, state))
        probe.require(then <= now, f"`elapsed` falls from {then} to {now}, which would tell an agent of a new game.")
        if not movers(state):
            _check_replay(probe, start, moves, state)
            return len(moves) + 1
        probe.require(len(moves) < game.longest, f"the game is not over after {game.longest} moves, its `longest`.")
        seat = int(rng.choice(movers(state)))
        move, after = _move(probe, state, seat, style, rng)
        before, state = state, after
        moves.append((seat, move))


def _random_position(probe: Probe, rng: np.random.Generator) -> dict[str, Any] | None:
    with probe.calling("`random_position`"), suppress(InputError):  # it has none
        return probe.game.random_position(rng)
    return None


def _move(probe: Probe, state: np.ndarray, seat: int, style: str, rng: np.random.Generator) -> tuple[int, np.ndarray]:
    """A move in this style, and the state that it leads to."""
    sight = probe.sight(state, seat)
    legal = probe.allowed(sight, probe.game.encoding())
    if style in (LOWEST, HIGHEST):
        tries = legal if style == LOWEST else legal[::-1]
    else:
        picked = [] if style == AT_RANDOM else probe.rung(sight, style, random_bits(rng))
        tries = [int(rng.choice([move for move in picked if move in legal] or legal))]
    where = probe.where
    for move in tries:
        probe.where = f"{where} Seat {seat} then plays {move}."
        if movers(after := probe.play(state, seat, move)):
            break
    return move, after


def _check_words(probe: Probe, before: np.ndarray, state: np.ndarray, moves: Moves) -> None:
    game = probe.game
    earlier, public = (probe.view(each, None) for each in (before, state))
    with probe.calling("its `Guide`"):
        guide = game.guide()
        words = [game.text(public), *(guide.narrate(earlier, public, NAMES, moves[-1][1]) if moves else ())]
        for seat in range(2):
            view = probe.view(state, seat)
            words += [game.text(view), guide.position(view, seat) if movers(state) else guide.briefing(seat)]
    probe.require(all(isinstance(each, str) for each in words), f"its `Guide` must give text, but gives {words}.")


def _check_replay(probe: Probe, start: np.ndarray, moves: Moves, end: np.ndarray) -> None:
    """A replay holds the start, the secrets as they are at the end, and the moves."""
    secrets, state = twins.secrets_of(probe, end), start.copy()
    with probe.calling(f"`fix_secrets`, given {secrets!r} from `secrets`,"):
        probe.game.fix_secrets(state, secrets)
    fixed = twins.secrets_of(probe, state)
    probe.require(
        fixed == secrets, f"`fix_secrets` does not undo `secrets`: given {secrets!r}, it leaves {fixed!r} in the state."
    )
    for seat, move in moves:
        if seat not in movers(state) or move not in probe.allowed(probe.sight(state, seat), probe.game.encoding()):
            break
        state = probe.play(state, seat, move)
    probe.require(
        state["board"] == end["board"],
        f"a replay goes another way. With the finished game's `secrets`, {secrets!r}, put back by `fix_secrets`, the "
        f"same moves lead to the board {told(state['board'])}. The secrets must hold all that `deal` drew.",
    )
