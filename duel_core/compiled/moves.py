"""What every loop does to one game: deal, decide, move, pay and show. `functions` are always the game's."""

from typing import Any

from numpy import ndarray

from duel_core.compiled import bits, rng
from duel_core.compiled.episodes import DEALS, SEAT_SHIFT, Rows, Terms, draw_lots, pick, roll
from duel_core.compiled.functions import Functions, Sight, by_winner
from duel_core.compiled.jit import Record, compiled, wide


@compiled
def deal(functions: Functions, batch: Rows, row: int) -> None:
    """Begin a new game in a row: copy in one of the starts, and draw its secrets."""
    rules = batch.rules[0]
    episode = batch.episodes[row]
    batch.states[row] = batch.starts[draw_lots(episode, len(batch.starts))]
    functions.deal(rules, batch.states[row], rng.draw(episode.streams, DEALS))
    episode.base = functions.margin(rules, batch.states[row].board)


@compiled
def decide(functions: Functions, batch: Rows, row: int, seat: int, encoding: int, allowed: int, action: int) -> bool:
    """Set the episode's `move` from an action, or at random if that is not allowed. Returns whether it was illegal."""
    episode = batch.episodes[row]
    state = batch.states[row]
    sight = Sight(state.board, seat, functions.secret(state, seat))
    illegal = not bits.has(allowed, action)
    if illegal:
        action = pick(episode, seat, allowed)
    episode.move = functions.decode(batch.rules[0], sight, encoding, action)
    return illegal


@compiled
def decide_as_rung(functions: Functions, batch: Rows, row: int, seat: int, tables: Any, rung: int) -> None:
    """Set the episode's `move` to one of those that a scripted rung would make."""
    episode = batch.episodes[row]
    state = batch.states[row]
    sight = Sight(state.board, seat, functions.secret(state, seat))
    choices = functions.rung(batch.rules[0], tables, sight, rung, roll(episode, seat))
    episode.move = pick(episode, seat, choices)


@compiled
def make_move(functions: Functions, batch: Rows, row: int, seat: int) -> None:
    """Make the move that was decided, and log it."""
    episode = batch.episodes[row]
    if episode.plies < batch.logs.shape[1]:
        batch.logs[row, episode.plies] = seat << SEAT_SHIFT | episode.move
        episode.plies += 1
    functions.play(batch.rules[0], batch.states[row], seat, wide(episode.move))


@compiled
def forfeit(batch: Rows, row: int, seat: int) -> None:
    """End a game as a loss for the seat that played an illegal action."""
    board = batch.states[row].board
    board.movers = 0
    board.winner = seat ^ 1
    batch.episodes[row].forfeited = True


@compiled
def pay(functions: Functions, batch: Rows, row: int, terms: Terms) -> float:
    """Return player_0's reward since the last call for this game, and note it as paid."""
    board = batch.states[row].board
    episode = batch.episodes[row]
    if episode.forfeited:
        total = terms.fine * by_winner(batch.rules[0], board)
    elif terms.by_margin:
        total = functions.margin(batch.rules[0], board) - episode.base
    else:
        total = functions.payoff(batch.rules[0], board) if board.movers == 0 else 0.0
    reward = total - episode.paid
    episode.paid = total
    return reward


@compiled
def allowed_to(functions: Functions, rules: Record, state: Record, seat: int, encoding: int) -> int:
    """Return the bit set of a seat's legal actions, which is empty while the seat waits."""
    sight = Sight(state.board, seat, functions.secret(state, seat))
    return bits.only_if(bits.has(state.board.movers, seat), functions.allowed(rules, sight, encoding))


@compiled
def show(
    functions: Functions, rules: Record, state: Record, seat: int, encoding: int, observation: ndarray, mask: ndarray
) -> int:
    """Write a seat's observation and mask, and return the bit set of its legal actions.

    The mask of a seat that waits allows action 0, because an empty mask breaks learners.
    """
    allowed = allowed_to(functions, rules, state, seat, encoding)
    functions.observe(rules, Sight(state.board, seat, functions.secret(state, seat)), encoding, observation)
    bits.write(mask, 0, len(mask), allowed if allowed else 1)
    return allowed
