"""The simple loops: one job over chosen rows, and the step of both seats."""

from typing import Any, NamedTuple

from numpy import ndarray

from duel_core.compiled import bits, moves
from duel_core.compiled.episodes import NOTHING, RESET, SAME_STEP, STEP, Rows, Terms
from duel_core.compiled.functions import Functions, Sight
from duel_core.compiled.jit import compiled, compiled_pass, wide

TOLERANCE = 0.002  # how far a number in an observation may be from the one that the game would write


class BothOutputs(NamedTuple):
    """The arrays that `two_seats` fills, with a row for each game."""

    observations: tuple[ndarray, ...]  # an array for each seat
    masks: tuple[ndarray, ...]
    rewards: ndarray
    ended: ndarray
    illegal: ndarray


@compiled
def deal(functions: Functions, batch: Rows, rows: ndarray) -> None:
    """Begin a new game in each of these rows."""
    for row in rows:
        moves.deal(functions, batch, row)


@compiled
def play(functions: Functions, rules: ndarray, states: ndarray, seat: int, move: int) -> None:
    """Make a legal move in the first of the states."""
    functions.play(rules[0], states[0], seat, move)


@compiled
def secret(functions: Functions, states: ndarray, row: int, seat: int) -> int:
    """Return what a seat alone knows of the state in this row."""
    return functions.secret(states[row], seat)


@compiled
def payoffs(functions: Functions, rules: ndarray, states: ndarray, out: ndarray) -> None:
    """Fill `out` with player_0's payoff in each state: 0 where the game is not over."""
    for row in range(len(states)):
        out[row] = functions.payoff(rules[0], states[row].board) if states[row].board.movers == 0 else 0.0


@compiled
def observe(
    functions: Functions,
    rules: ndarray,
    states: ndarray,
    rows: ndarray,
    seats: ndarray,
    encoding: int,
    observations: ndarray,
    masks: ndarray,
) -> None:
    """Write the observation and the mask of one seat in each of these rows."""
    for index, row in enumerate(rows):
        moves.show(functions, rules[0], states[row], seats[index], encoding, observations[index], masks[index])


@compiled
def undo_observe(
    functions: Functions,
    rules: ndarray,
    observations: ndarray,
    encoding: int,
    states: ndarray,
    seats: ndarray,
    scratch: ndarray,
) -> int:
    """Fill `states` and `seats` from observations. Returns the first row that is no real observation, or -1.

    Each state is checked by observing it again, into `scratch`.
    """
    for row in range(len(states)):
        state = states[row]
        observation = observations[row]
        seat = functions.recall(rules[0], observation, encoding, state)
        seats[row] = seat
        functions.observe(rules[0], Sight(state.board, seat, functions.secret(state, seat)), encoding, scratch)
        matches = True
        for index in range(len(scratch)):
            matches &= abs(scratch[index] - observation[index]) < TOLERANCE
        if not matches:
            return row
    return -1


@compiled
def recode(
    functions: Functions, rules: ndarray, states: ndarray, seats: ndarray, source: int, target: int, actions: ndarray
) -> None:
    """Fill `actions[row, action]` with the `target` encoding's action for each of `source`'s, or -1 if illegal."""
    actions[:] = -1
    for row, seat in enumerate(seats):
        sight = Sight(states[row].board, seat, functions.secret(states[row], seat))
        for action in bits.each(moves.allowed_to(functions, rules[0], states[row], seat, source)):
            if action < actions.shape[1]:
                move = functions.decode(rules[0], sight, source, action)
                actions[row, action] = functions.encode(rules[0], sight, target, move)


@compiled
def rung_probs(
    functions: Functions,
    rules: ndarray,
    states: ndarray,
    seats: ndarray,
    tables: Any,
    rung: int,
    encoding: int,
    dice: ndarray,
    probs: ndarray,
) -> None:
    """Fill the zeroed `probs` with a rung's action probabilities in each state, averaged over the rolls in `dice`."""
    for row, seat in enumerate(seats):
        sight = Sight(states[row].board, seat, functions.secret(states[row], seat))
        choices = functions.rung(rules[0], tables, sight, rung, dice[0]) if bits.has(sight.board.movers, seat) else 0
        if choices == 0:  # the seat waits, and is allowed action 0
            probs[row, 0] = 1
            continue
        run_start = 0  # a run of rolls that give the same choices is added once, when it ends
        for roll in range(1, len(dice) + 1):
            next_choices = functions.rung(rules[0], tables, sight, rung, dice[roll]) if roll < len(dice) else 0
            if next_choices != choices:
                share = (roll - run_start) / max(bits.count(choices) * len(dice), 1)
                for move in bits.each(choices):
                    probs[row, functions.encode(rules[0], sight, encoding, move)] += share
                choices = next_choices
                run_start = roll


@compiled
def move_rung(functions: Functions, batch: Rows, rows: ndarray, seats: ndarray, tables: Any, rung: int) -> None:
    """Let a scripted rung make one move, for the given seat, in each of these rows."""
    for index, row in enumerate(rows):
        moves.decide_as_rung(functions, batch, row, seats[index], tables, rung)
        moves.make_move(functions, batch, row, seats[index])


@compiled_pass
def _take(functions: Functions, batch: Rows, row: int, seat: int, encoding: int, action: int, forfeit: bool) -> bool:
    """Play a mover's action, and return whether it was illegal. An illegal one forfeits, or is replaced."""
    allowed = moves.allowed_to(functions, batch.rules[0], batch.states[row], seat, encoding)
    illegal = moves.decide(functions, batch, row, seat, encoding, allowed, action)
    if illegal and forfeit:
        moves.forfeit(batch, row, seat)
    else:
        moves.make_move(functions, batch, row, seat)
    return illegal


@compiled
def act(
    functions: Functions, batch: Rows, rows: ndarray, seats: ndarray, encoding: int, actions: ndarray, illegal: ndarray
) -> None:
    """Play one action in each of these rows. An illegal one is noted, and replaced by a random legal one."""
    for index, row in enumerate(rows):
        illegal[index] = _take(functions, batch, row, seats[index], encoding, actions[index], False)


@compiled
def two_seats(
    functions: Functions,
    command: int,
    batch: Rows,
    terms: Terms,
    encodings: ndarray,
    actions: ndarray,
    out: BothOutputs,
) -> int:
    """Reset or step every game, and show it to both seats. Returns the `movers` of the last game."""
    for row in range(len(batch.states)):
        state = batch.states[row]
        movers = state.board.movers  # before either seat acts, since the first one's move may pass the turn
        for seat in range(2):
            action = actions[row, seat]
            due = command == STEP and bits.has(movers & state.board.movers, seat) == 1 and action != NOTHING
            out.illegal[row, seat] = False
            if due:
                out.illegal[row, seat] = _take(functions, batch, row, seat, encodings[seat], action, terms.forfeit)
        reward = moves.pay(functions, batch, row, terms) if command == STEP else 0.0
        out.rewards[row, 0] = reward
        out.rewards[row, 1] = 0.0 - reward  # `-reward` could be a negative zero
        out.ended[row] = command == STEP and state.board.movers == 0
        if command == RESET or (out.ended[row] and terms.autoreset == SAME_STEP):
            moves.deal(functions, batch, row)
        for seat in range(2):
            observation = out.observations[seat][row]
            mask = out.masks[seat][row]
            allowed = moves.show(functions, batch.rules[0], state, seat, encodings[seat], observation, mask)
            batch.episodes[row].allowed[seat] = allowed
    return wide(batch.states[-1].board.movers)
