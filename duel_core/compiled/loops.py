"""The simple loops: one job over chosen rows, and the step of both seats."""

from typing import Any, NamedTuple

from numpy import ndarray

from duel_core.compiled import bits, moves
from duel_core.compiled.episodes import NOTHING, RESET, SAME_STEP, STEP, Rows, Terms
from duel_core.compiled.functions import Functions, Sight
from duel_core.compiled.jit import compiled, compiled_pass, kernel, wide


class BothOutputs(NamedTuple):
    observations: tuple[ndarray, ...]  # an array for each seat
    masks: tuple[ndarray, ...]
    rewards: ndarray
    ended: ndarray
    illegal: ndarray


@compiled
def deal(functions: Functions, batch: Rows, rows: ndarray) -> None:
    for row in rows:
        moves.deal(functions, batch, row)


@compiled
def play(functions: Functions, rules: ndarray, states: ndarray, seat: int, move: int) -> None:
    functions.play(rules[0], states[0], seat, move)


@compiled
def secret(functions: Functions, states: ndarray, row: int, seat: int) -> int:
    return functions.secret(states[row], seat)


@compiled
def payoffs(functions: Functions, rules: ndarray, states: ndarray, out: ndarray) -> None:
    for row in range(len(states)):
        out[row] = functions.payoff(rules[0], states[row].board) if states[row].board.movers == 0 else 0.0


@compiled
def observe(
    functions: Functions, rules: ndarray, states: ndarray, rows: ndarray, seats: ndarray, encoding: int,
    observations: ndarray, masks: ndarray,
) -> None:  # fmt: skip
    for index, row in enumerate(rows):
        moves.show(functions, rules[0], states[row], seats[index], encoding, observations[index], masks[index])


@compiled
def undo_observe(
    functions: Functions, rules: ndarray, observations: ndarray, encoding: int, states: ndarray, seats: ndarray,
    room: ndarray,
) -> int:  # fmt: skip
    """Returns the first row whose state would not be observed like that, or -1."""
    for row in range(len(states)):
        state, observation = states[row], observations[row]
        seats[row] = seat = functions.recall(rules[0], observation, encoding, state)
        functions.observe(rules[0], Sight(state.board, seat, functions.secret(state, seat)), encoding, room)
        alike = True
        for index in range(len(room)):
            alike &= abs(room[index] - observation[index]) < 0.002
        if not alike:
            return row
    return -1


@compiled
def recode(
    functions: Functions, rules: ndarray, states: ndarray, seats: ndarray, source: int, target: int, actions: ndarray
) -> None:
    actions[:] = -1
    for row, seat in enumerate(seats):
        sight = Sight(states[row].board, seat, functions.secret(states[row], seat))
        for action in bits.each(moves.allowed_to(functions, rules[0], states[row], seat, source)):
            if action < actions.shape[1]:
                move = functions.decode(rules[0], sight, source, action)
                actions[row, action] = functions.encode(rules[0], sight, target, move)


@kernel
def add_up(actions: ndarray, odds: ndarray, totals: ndarray) -> None:
    """Add each probability to the total of its action. Those of illegal actions, at -1, are shared among the rest."""
    for row in range(len(odds)):
        lost, legal = 0.0, 0
        for index, action in enumerate(actions[row]):
            lost += odds[row, index] if action < 0 else 0.0
            legal += action >= 0
        if not legal:  # the seat waits, and is allowed action 0
            totals[row, 0] = 1.0
            continue
        share = lost / legal
        for index, action in enumerate(actions[row]):
            if action >= 0:
                totals[row, action] += odds[row, index] + share


@compiled
def rung_odds(
    functions: Functions, rules: ndarray, states: ndarray, seats: ndarray, tables: Any, rung: int, encoding: int,
    dice: ndarray, odds: ndarray,
) -> None:  # fmt: skip
    for row, seat in enumerate(seats):
        sight, rolls = Sight(states[row].board, seat, functions.secret(states[row], seat)), 1
        chosen = functions.rung(rules[0], tables, sight, rung, dice[0]) if bits.has(sight.board.movers, seat) else 0
        if chosen == 0:  # the seat waits, and is allowed action 0
            odds[row, 0] = 1
            continue
        for roll in range(1, len(dice) + 1):  # rolls that give the same moves are added up together
            following = functions.rung(rules[0], tables, sight, rung, dice[roll]) if roll < len(dice) else 0
            if following != chosen:
                share = rolls / max(bits.count(chosen) * len(dice), 1)
                for move in bits.each(chosen):
                    odds[row, functions.encode(rules[0], sight, encoding, move)] += share
                chosen, rolls = following, 0
            rolls += 1


@compiled
def move_rung(functions: Functions, batch: Rows, rows: ndarray, seats: ndarray, tables: Any, rung: int) -> None:
    for index, row in enumerate(rows):
        moves.decide_as_rung(functions, batch, row, seats[index], tables, rung)
        moves.make_move(functions, batch, row, seats[index])


@compiled_pass
def _take(functions: Functions, batch: Rows, row: int, seat: int, encoding: int, action: int, forfeit: bool) -> bool:
    """Play a mover's action, and return whether it was illegal."""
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
    for index, row in enumerate(rows):
        illegal[index] = _take(functions, batch, row, seats[index], encoding, actions[index], False)


@compiled
def two_seats(
    functions: Functions, command: int, batch: Rows, terms: Terms, encodings: ndarray, actions: ndarray,
    out: BothOutputs,
) -> int:  # fmt: skip
    """Play the movers' actions, show each game to both seats, and return the last game's movers."""
    for row in range(len(batch.states)):
        state, movers = batch.states[row], batch.states[row].board.movers
        for seat in range(2):
            action = actions[row, seat]
            due = command == STEP and bits.has(movers & state.board.movers, seat) == 1 and action != NOTHING
            out.illegal[row, seat] = due and _take(functions, batch, row, seat, encodings[seat], action, terms.forfeit)
        reward = moves.pay(functions, batch, row, terms) if command == STEP else 0.0
        out.rewards[row, 0], out.rewards[row, 1] = reward, 0.0 - reward
        out.ended[row] = command == STEP and state.board.movers == 0
        if command == RESET or (out.ended[row] and terms.autoreset == SAME_STEP):
            moves.deal(functions, batch, row)
        for seat in range(2):
            observation, mask = out.observations[seat][row], out.masks[seat][row]
            allowed = moves.show(functions, batch.rules[0], state, seat, encodings[seat], observation, mask)
            batch.episodes[row].allowed[seat] = allowed
    return wide(batch.states[-1].board.movers)
