"""The compiled loops that every environment and match runs on, built once for each game."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core import bits, rng
from duel_core.game import Functions, Sight
from duel_core.jit import Record, compiled, kernel, wide

# What the adapters keep beside each game's state.
SLOT = np.dtype(
    [
        ("streams", "i8", 4),
        ("allowed", "i8", 2),  # each seat's legal actions when it was last shown the game; none while it waits
        ("base", "f8"),  # the margin at the start
        ("paid", "f8"),  # player_0's return so far
        ("plies", "u2"),
        ("opponent", "u2"),
        ("seat", "u1"),  # the learner's, in a single-seat env
        ("forfeited", "?"),
        ("unseen", "?"),  # the learner has not been shown this game yet
        ("stalled", "?"),  # waits for an opponent that is not compiled
        ("redeal", "?"),  # the result has been paid, and a new game is due
    ],
    align=True,
)
DEALS, LOTS, DICE = 0, 1, 2  # the streams: secrets; seats, opponents and starts; each seat's own choices
RESET, STEP, RESUME = range(3)  # commands
NEVER, NEXT_STEP, SAME_STEP = range(3)  # when a finished game is dealt again
EXTERNAL = NOTHING = RANDOM_SEAT = -1  # an opponent that is not a rung; no action; no fixed seat
BLOCK = 128  # games in a pass: few enough for their states to stay in the fastest cache
SEAT_SHIFT = 6  # a log entry is `seat << SEAT_SHIFT | move`


class Kernels(NamedTuple):
    begin: Callable[..., None]
    secret: Callable[..., int]
    observe: Callable[..., None]
    rung_moves: Callable[..., None]
    act: Callable[..., None]
    one_seat: Callable[..., int]
    two_seats: Callable[..., int]


@compiled
def _pick(slot: Record, seat: int, members: int) -> int:
    return bits.nth(members, rng.below(rng.draw(slot.streams, DICE + seat), bits.count(members)))


@compiled
def _draw_lots(slot: Record, starts: int) -> int:
    """Ready a slot for its next game, and choose its start. Nothing here depends on how earlier games were played."""
    lot = rng.draw(slot.streams, LOTS)
    slot.streams[DICE] = lot
    slot.streams[DICE + 1] = ~lot
    slot.paid = 0.0
    slot.plies = 0
    slot.forfeited = slot.stalled = slot.redeal = False
    slot.unseen = True
    return rng.below(lot, starts)


@compiled
def _seat_learner(slot: Record, seat: int, opponents: ndarray) -> None:
    """Draw the learner's seat, and its opponent by cumulative weight."""
    lot = rng.draw(slot.streams, LOTS)
    slot.seat = lot & 1 if seat == RANDOM_SEAT else seat
    ticket = rng.fraction(lot)
    chosen = 0
    for other in range(len(opponents) - 1):
        chosen += opponents[other].upto <= ticket
    slot.opponent = chosen


@compiled
def _opponent_to_move(board: Record, slot: Record) -> bool:
    """Where both seats may move, the learner goes first, so the opponent's choice is never held between steps."""
    return board.movers == 2 >> wide(slot.seat)


@kernel
def seat_learners(slots: ndarray, games: ndarray, seat: int, opponents: ndarray) -> None:
    """Ready games that `begin` has dealt for `one_seat` to resume."""
    for game in games:
        _seat_learner(slots[game], seat, opponents)
        slots[game].stalled = True


@kernel
def sample(slots: ndarray, games: ndarray, seats: ndarray, probabilities: ndarray, actions: ndarray) -> None:
    """Draw an action from each row of probabilities, on the seat's own stream."""
    for row in range(len(games)):
        total = 0.0
        for weight in probabilities[row]:
            total += weight
        ticket = rng.fraction(rng.draw(slots[games[row]].streams, DICE + seats[row])) * total
        for action in range(probabilities.shape[1]):
            if probabilities[row, action] > 0:
                actions[row] = action
                ticket -= probabilities[row, action]
                if ticket < 0:
                    break


@cache
def build(functions: Functions) -> Kernels:
    deal, play, allowed_of, decode, write_observation, rung_choices, secret_of, margin = functions

    @compiled
    def new_game(rules: Record, states: ndarray, game: int, slot: Record, starts: ndarray) -> None:
        states[game] = starts[_draw_lots(slot, len(starts))]
        deal(rules, states[game], rng.draw(slot.streams, DEALS))
        slot.base = margin(rules, states[game].board)

    @compiled
    def make_move(rules: Record, state: Record, slot: Record, log: ndarray, seat: int, move: int) -> None:
        if slot.plies < len(log):
            log[slot.plies] = seat << SEAT_SHIFT | move
        slot.plies += 1
        play(rules, state, seat, move)

    @compiled
    def take_action(
        rules: Record, state: Record, slot: Record, log: ndarray, seat: int, encoding: int, action: int, forfeit: bool
    ) -> bool:
        """Play a mover's action, and return whether it was illegal."""
        sight = Sight(state.board, seat, secret_of(state, seat))
        allowed = allowed_of(rules, sight, encoding)
        illegal = not bits.has(allowed, action)
        if illegal and forfeit:
            state.board.movers = 0
            state.board.winner = seat ^ 1
            slot.forfeited = True
            return True
        if illegal:
            action = _pick(slot, seat, allowed)
        make_move(rules, state, slot, log, seat, decode(rules, sight, encoding, action))
        return illegal

    @compiled
    def rung_move(rules: Record, book: Any, state: Record, slot: Record, seat: int, rung: int) -> int:
        dice = rng.draw(slot.streams, DICE + seat)
        sight = Sight(state.board, seat, secret_of(state, seat))
        return _pick(slot, seat, rung_choices(rules, book, sight, rung, dice))

    @compiled
    def pay(rules: Record, board: Record, slot: Record, by_margin: bool, due: bool) -> float:
        """Player_0's reward since the last payment, if one is due."""
        if by_margin and not slot.forfeited:
            total = margin(rules, board) - slot.base
        else:
            total = wide(board.winner == 0) - wide(board.winner == 1)
        reward = (total - slot.paid) * due
        slot.paid = total if due else slot.paid
        return reward

    @compiled
    def show(rules: Record, state: Record, seat: int, encoding: int, observation: ndarray, mask: ndarray) -> int:
        """Write a seat's observation and mask, and return its legal actions."""
        sight = Sight(state.board, seat, secret_of(state, seat))
        bits.write(observation, 0, len(observation), 0)
        write_observation(rules, sight, encoding, observation)
        allowed = allowed_of(rules, sight, encoding) & -bits.has(sight.board.movers, seat)
        bits.write(mask, 0, len(mask), allowed | (allowed == 0))
        return allowed

    def begin(rules: ndarray, states: ndarray, slots: ndarray, starts: ndarray, games: ndarray) -> None:
        for game in games:
            new_game(rules[0], states, game, slots[game], starts)

    def secret(states: ndarray, game: int, seat: int) -> int:
        return secret_of(states[game], seat)

    def observe(
        rules: ndarray, states: ndarray, games: ndarray, seats: ndarray, encoding: int, obs: ndarray, masks: ndarray
    ) -> None:
        for row in range(len(games)):
            show(rules[0], states[games[row]], seats[row], encoding, obs[row], masks[row])

    def rung_moves(
        rules: ndarray, book: Any, states: ndarray, slots: ndarray, games: ndarray, seats: ndarray, rung: int,
        moves: ndarray,
    ) -> None:  # fmt: skip
        for row in range(len(games)):
            moves[row] = rung_move(rules[0], book, states[games[row]], slots[games[row]], seats[row], rung)

    def act(
        rules: ndarray, states: ndarray, slots: ndarray, logs: ndarray, games: ndarray, seats: ndarray, encoding: int,
        actions: ndarray, illegal: ndarray,
    ) -> None:  # fmt: skip
        for row in range(len(games)):
            game = games[row]
            illegal[row] = take_action(
                rules[0], states[game], slots[game], logs[game], seats[row], encoding, actions[row], False
            )

    # `one_seat` works in passes over lists of games. A list is built with no branch (write the game, then count it or
    # not), and the games on it all take the same path, so the processor seldom has to guess.

    @compiled
    def move_learners(
        rules: Record, states: ndarray, slots: ndarray, logs: ndarray, games: ndarray, due: ndarray, encoding: int,
        forfeit: bool, actions: ndarray, illegal: ndarray,
    ) -> None:  # fmt: skip
        count = 0
        for game in games:
            due[count] = game
            count += bits.has(states[game].board.movers, slots[game].seat)
        for game in due[:count]:
            slot = slots[game]
            seat = wide(slot.seat)
            illegal[game] = take_action(rules, states[game], slot, logs[game], seat, encoding, actions[game], forfeit)

    @compiled
    def deal_again(
        rules: Record, states: ndarray, slots: ndarray, games: ndarray, due: ndarray, starts: ndarray, seat: int,
        opponents: ndarray,
    ) -> None:  # fmt: skip
        count = 0
        for game in games:
            due[count] = game
            count += slots[game].redeal
        for game in due[:count]:
            new_game(rules, states, game, slots[game], starts)
            _seat_learner(slots[game], seat, opponents)

    @compiled
    def move_rungs(
        rules: Record, book: Any, states: ndarray, slots: ndarray, logs: ndarray, games: ndarray, due: ndarray,
        opponents: ndarray,
    ) -> None:  # fmt: skip
        count = 0
        for game in games:
            due[count] = game
            is_rung = opponents[slots[game].opponent].rung != EXTERNAL
            count += _opponent_to_move(states[game].board, slots[game]) & is_rung
        while count:
            moving, count = due[:count], 0
            for game in moving:
                state, slot = states[game], slots[game]
                seat = wide(slot.seat) ^ 1
                move = rung_move(rules, book, state, slot, seat, opponents[slot.opponent].rung)
                make_move(rules, state, slot, logs[game], seat, move)
                due[count] = game
                count += _opponent_to_move(state.board, slot)

    def one_seat(
        command: int, first: int, stop: int, rule_row: ndarray, book: Any, states: ndarray, slots: ndarray,
        logs: ndarray, starts: ndarray, opponents: ndarray, lists: ndarray, learner_seat: int, encoding: int,
        by_margin: bool, forfeit: bool, autoreset: int, actions: ndarray, obs: ndarray, masks: ndarray,
        rewards: ndarray, ended: ndarray, illegal: ndarray, seats: ndarray, final_obs: ndarray, final_masks: ndarray,
    ) -> int:  # fmt: skip
        """Bring each game to the learner's next move, and return how many stalled on the way."""
        rules = rule_row[0]
        stalled = 0
        for block in range(max(first, 0), stop, BLOCK):
            games, due, count = lists[0, first:], lists[1, first:], 0
            for game in range(max(block, 0), min(block + BLOCK, stop)):
                games[count] = game
                count += (command != RESUME) | slots[game].stalled
                if command != RESUME:
                    slots[game].redeal |= command == RESET
                    rewards[game] = 0.0
                    ended[game] = illegal[game] = False
            if command == STEP:
                move_learners(rules, states, slots, logs, games[:count], due, encoding, forfeit, actions, illegal)
            while count:  # once, and again for the games that end and are dealt anew in the same step
                active, count = games[:count], 0
                deal_again(rules, states, slots, active, due, starts, learner_seat, opponents)
                move_rungs(rules, book, states, slots, logs, active, due, opponents)
                for game in active:
                    state, slot = states[game], slots[game]
                    seat = wide(slot.seat)
                    slot.stalled = _opponent_to_move(state.board, slot)
                    if slot.stalled:
                        stalled += 1
                        continue
                    due_now = not slot.unseen  # a game that ends before the learner sees it is paid on the next step
                    over = due_now & (state.board.movers == 0)
                    rewards[game] += pay(rules, state.board, slot, by_margin, due_now) * (1 - 2 * seat)
                    ended[game] |= over
                    slot.unseen, slot.redeal, seats[game] = False, over & (autoreset != NEVER), seat
                    last = over & (autoreset == SAME_STEP)
                    observation, mask = (final_obs[game], final_masks[game]) if last else (obs[game], masks[game])
                    slot.allowed[seat] = show(rules, state, seat, encoding, observation, mask)
                    games[count] = game
                    count += last
        return stalled

    def two_seats(
        command: int, rule_row: ndarray, states: ndarray, slots: ndarray, logs: ndarray, starts: ndarray,
        encodings: ndarray, by_margin: bool, forfeit: bool, autoreset: int, actions: ndarray, obs: Any, masks: Any,
        rewards: ndarray, ended: ndarray, illegal: ndarray,
    ) -> int:  # fmt: skip
        """Play the movers' actions, show each game to both seats, and return the last game's movers."""
        rules = rule_row[0]
        for game in range(len(states)):
            state, slot = states[game], slots[game]
            movers = state.board.movers
            for seat in range(2):
                illegal[game, seat] = False
                if command == STEP and bits.has(movers & state.board.movers, seat) and actions[game, seat] != NOTHING:
                    illegal[game, seat] = take_action(
                        rules, state, slot, logs[game], seat, encodings[seat], actions[game, seat], forfeit
                    )
            reward = pay(rules, state.board, slot, by_margin, command == STEP) + 0.0
            rewards[game, 0], rewards[game, 1] = reward, 0.0 - reward
            ended[game] = command == STEP and state.board.movers == 0
            if command == RESET or (ended[game] and autoreset == SAME_STEP):
                new_game(rules, states, game, slot, starts)
            for seat in range(2):
                slot.allowed[seat] = show(rules, state, seat, encodings[seat], obs[seat][game], masks[seat][game])
        return states[-1].board.movers

    loops: tuple[Any, ...] = (begin, secret, observe, rung_moves, act, one_seat, two_seats)
    return Kernels(*(kernel(loop, beside=play) for loop in loops))
