"""`check_game`: whole games, with every position checked on the way."""

from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np

from duel_core.checks import twins
from duel_core.checks.declarations import check_declarations
from duel_core.checks.positions import PositionChecks, scripted
from duel_core.checks.probe import Probe, describe, movers, random_bits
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
    seed = inputs.whole_number(seed, "seed", 0)
    left = inputs.whole_number(positions, "positions", 1)
    probe = Probe(game)
    rng = np.random.default_rng(seed)
    check_declarations(probe)
    checks = PositionChecks(probe)
    styles = cycle([AT_RANDOM, LOWEST, HIGHEST, *scripted(game)])
    while left > 0:
        left -= _play(probe, checks, next(styles), rng, f"\nFound by check_game(game, seed={seed})")
    probe.compare_compiled()


def _play(probe: Probe, checks: PositionChecks, style: str, rng: np.random.Generator, origin: str) -> int:
    """Play one game in this style, and check each of its positions. Returns how many it had."""
    game = probe.game
    probe.where = f"{origin}, as a game began."
    start, state, reset_options = _begin(probe, rng)
    before = state
    moves: Moves = []
    while True:
        probe.where = (
            f"{origin}, after env.reset(options={reset_options}) and the moves {moves}, as (seat, move)."
            f"\nThe board is {describe(state['board'])}."
        )
        dice = random_bits(rng)
        checks.check(state, dice)
        twins.check_twins(probe, state, dice, rng)
        checks.check_recall(state, dice)
        if len(movers(state)) == 2:
            twins.check_hidden_move(probe, state, dice, rng)
        _check_words(probe, before, state, moves)
        with probe.calling("`elapsed`"):
            then = game.elapsed(before[0]["board"])
            now = game.elapsed(state[0]["board"])
        probe.require(then <= now, f"`elapsed` falls from {then} to {now}, which would tell an agent of a new game.")
        if not movers(state):
            _check_replay(probe, start, moves, state)
            return len(moves) + 1
        probe.require(len(moves) < game.longest, f"the game is not over after {game.longest} moves, its `longest`.")
        seat = int(rng.choice(movers(state)))
        before = state
        move, state = _move(probe, state, seat, style, rng)
        moves.append((seat, move))


def _begin(probe: Probe, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Begin a game. Returns its start as a replay has it, its dealt state, and the `reset` options that lead there."""
    game = probe.game
    view = None
    if rng.random() < POSED_SHARE:
        with probe.calling("`random_position`"), suppress(InputError):  # the game has none
            view = game.random_position(rng)
    start = game.opening() if view is None else twins.pose(probe, view)
    state = probe.deal(start, rng)
    drawn = game.drawn_start(state) if view is None else None
    if drawn:
        view = drawn.to_dict()
        start = twins.pose(probe, view)
    options = {game.secret_option: twins.secrets_of(probe, state)}
    if view is not None:
        options["view"] = view
    return start, state, options


def _move(probe: Probe, state: np.ndarray, seat: int, style: str, rng: np.random.Generator) -> tuple[int, np.ndarray]:
    """A move in this style, and the state that it leads to."""
    sight = probe.sight(state, seat)
    legal = probe.allowed(sight, probe.game.encoding())
    if style == LOWEST:
        candidates = legal
    elif style == HIGHEST:
        candidates = legal[::-1]
    else:
        picked = [] if style == AT_RANDOM else probe.rung(sight, style, random_bits(rng))
        candidates = [int(rng.choice([move for move in picked if move in legal] or legal))]
    where = probe.where
    for move in candidates:  # the first that does not end the game, or else the last
        probe.where = f"{where} Seat {seat} then plays {move}."
        after = probe.play(state, seat, move)
        if movers(after):
            break
    return move, after


def _check_words(probe: Probe, before: np.ndarray, state: np.ndarray, moves: Moves) -> None:
    """Check that the game's `Guide` gives text for this position, and for the move that led to it."""
    game = probe.game
    earlier = probe.view(before, None)
    public = probe.view(state, None)
    with probe.calling("its `Guide`"):
        guide = game.guide()
        texts = [game.text(public)]
        if moves:
            texts += guide.narrate(earlier, public, NAMES, moves[-1][1])
        for seat in range(2):
            view = probe.view(state, seat)
            texts += [game.text(view), guide.position(view, seat) if movers(state) else guide.briefing(seat)]
    probe.require(all(isinstance(text, str) for text in texts), f"its `Guide` must give text, but gives {texts}.")


def _check_replay(probe: Probe, start: np.ndarray, moves: Moves, end: np.ndarray) -> None:
    """Check that a replay, which holds the start, the secrets at the end and the moves, leads to the same end."""
    secrets = twins.secrets_of(probe, end)
    state = start.copy()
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
        f"same moves lead to the board {describe(state['board'])}. The secrets must hold all that `deal` drew.",
    )
