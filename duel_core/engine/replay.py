"""A finished game, with all that it takes to play it again. `agents.load_replay` reads the files that it writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from duel_core.compiled.functions import SHARED
from duel_core.display import notebook
from duel_core.engine.game_batch import GameBatch
from duel_core.game import Game
from duel_core.io import files, inputs
from duel_core.io.inputs import InputError
from duel_core.view import View, observe

FORMAT = 1


@dataclass(frozen=True)
class Replay:
    """A finished game, with its secrets. A notebook shows it board by board.

    Attributes:
        game: Its rules.
        start: The view in which it began, or None for the opening.
        secrets: The deal or the leads, as `reset`'s options take them.
        moves: Each move's seat and number, in order.
        players: A name for each seat.
        forfeit: The seat whose illegal action ended the game, or None.
    """

    game: Game
    start: View | None
    secrets: Any
    moves: tuple[tuple[int, int], ...]
    players: tuple[str, str]
    forfeit: int | None = None

    @classmethod
    def of(cls, batch: GameBatch, index: int, players: tuple[str, str] = ("player_0", "player_1")) -> "Replay":
        """The replay of one finished game, in a batch that records its moves."""
        board = batch.states[index]["board"]
        if not batch.seeded or board["movers"]:
            raise InputError("only a finished game can be saved as a replay, as a replay shows the secrets")
        return cls(
            game=batch.game,
            start=batch.posed or batch.game.drawn_start(batch.states[index : index + 1]),
            secrets=batch.game.secrets(batch.states[index : index + 1]),
            moves=tuple(batch.moves(index)),
            players=players,
            forfeit=1 - int(board["winner"]) if batch.episodes[index]["forfeited"] else None,
        )

    def states(self) -> np.ndarray:
        """The state at the start, after each move, and after a forfeit. Raises `InputError` if a rule is broken."""
        game = self.game
        encoding = game.encoding()
        batch = GameBatch(game, 1)
        batch.begin(game.opening() if self.start is None else game.state_of(self.start), self.secrets)
        board = batch.states[0]["board"]
        states = [batch.states.copy()]
        for number, (seat, move) in enumerate(self.moves, 1):
            seat = inputs.whole_number(seat, f"the seat of move {number}", 0, 1)
            move = inputs.whole_number(move, f"move {number}", 0, encoding.actions - 1)
            fault = _out_of_turn(int(board["movers"]), seat)
            if not fault and batch.act(np.array([0]), np.array([seat]), encoding, np.array([move]))[0]:
                legal = np.flatnonzero(observe(game, states[-1], np.array([seat]), encoding)[1]).tolist()
                fault = f"is illegal; the legal moves are {', '.join(map(game.action_name, legal))}"
            if fault:
                raise InputError(f'move {number}, [{seat}, "{game.action_name(move)}"], {fault}')
            states.append(batch.states.copy())
        if self.forfeit is not None:
            seat = inputs.whole_number(self.forfeit, "the seat that forfeits", 0, 1)
            fault = _out_of_turn(int(board["movers"]), seat) if game.masked else "is impossible in this game"
            if fault:
                raise InputError(f"the forfeit by seat {seat} after move {len(self.moves)} {fault}")
            board["movers"] = 0
            board["winner"] = 1 - seat
            states.append(batch.states.copy())
        if board["movers"]:
            raise InputError(f"move {len(self.moves) + 1} is missing: the game is not over")
        return np.concatenate(states, dtype=game.state_dtype)

    def views(self) -> list[View]:
        """The spectator's view at the start, after each move, and after a forfeit."""
        states = self.states()
        return [self.game.replayed(states, index) for index in range(len(states))]

    @property
    def winner(self) -> int | str:
        """The seat that won, or "shared"."""
        winner = int(self.states()[-1]["board"]["winner"])
        return "shared" if winner == SHARED else winner

    def to_dict(self) -> dict[str, Any]:
        """The replay as plain JSON data, with the moves by name."""
        game = self.game
        return {
            "format": FORMAT,
            "game": game.name,
            "version": game.version,
            "rules": game.options,
            "players": list(self.players),
            "start": None if self.start is None else game.as_view(self.start).to_dict(),
            game.secret_option: json.loads(json.dumps(self.secrets)),
            "winner": self.winner,
            "forfeit": self.forfeit,
            "moves": [[int(seat), game.action_name(move)] for seat, move in self.moves],
        }

    def save(self, path: str | Path) -> None:
        """Write the replay as JSON, with a line for each move.

        Args:
            path: The file to write. One that exists is replaced.
        """
        data = self.to_dict()
        moves = ",".join(f"\n    {json.dumps(move)}" for move in data.pop("moves"))
        head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in data.items())
        files.write_text(path, f'{{\n{head}  "moves": [{moves}\n  ]\n}}\n')

    def __repr__(self) -> str:
        return f"<Replay of {self.game.name}: {self.players[0]} against {self.players[1]}, {len(self.moves)} moves>"

    def _repr_html_(self) -> str:
        return notebook.strip(self)


def _out_of_turn(movers: int, seat: int) -> str | None:
    """Why this seat may not move on a board with these `movers`, as the end of a sentence; or None if it may."""
    if not movers:
        return "comes after the end of the game"
    return None if movers >> seat & 1 else f"is out of turn: seat {1 - seat} is to move"
