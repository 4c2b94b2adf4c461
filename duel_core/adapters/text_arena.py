"""The TextArena env. It needs the text extra, so `text_env` imports it only when called."""

from functools import partial
from typing import Any

import numpy as np

from duel_core.compiled.episodes import NOTHING, sample
from duel_core.display.guide import as_seen_by
from duel_core.display.replies import read_move, refused_cost
from duel_core.engine.base import check_reset
from duel_core.engine.copies import OwnsArrays
from duel_core.engine.spaces import AGENTS, seat_of
from duel_core.engine.two_seats import TwoSeats
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.registry import GAMES
from duel_core.view import View

try:
    import textarena
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"text_env needs the text extra, as {error.name} is missing: "
        "in the duel-envs folder, run  pip install '.[text]'"
    ) from None

Kind = textarena.ObservationType


class TextEnv(OwnsArrays, textarena.Env):
    """A player is sent the rules once, each public event, and the position whenever it has to move.

    Replies are passed on to nobody: they may hold a secret move, or the reasons for one. `state.logs`, `game_info` and
    each step's info hold only what a spectator may know.
    """

    def __init__(self, kind: type[Game], costs: bool = True, **options: Any) -> None:
        if "encoding" in options:
            raise InputError("a text env has no encoding: its moves go by their names")
        self._engine = TwoSeats(kind, 1, options=options, extra=("costs",))
        self._out = self._engine.outputs()
        self.game = self._engine.game
        self.env_id = f"{self.game.name.capitalize()}-v{self.game.version}"
        self._graded = inputs.flag(costs, "costs") and self.game.why_unsolvable() is None
        self._reward = "margin" if self._engine.terms.by_margin else "outcome"

    def reset(self, num_players: int = 2, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if num_players != 2:
            raise InputError(f"{self.game.name} is for 2 players, not {inputs.shown(num_players)}")
        movers = self._engine.reset(seed, options, self._out)
        self._returns = np.zeros(2)
        self._held: list[dict[str, Any]] = []  # the verdicts that would hint at a secret
        self.state = textarena.TwoPlayerState(num_players=2)  # given a seed, it would reseed the module `random`
        self.state.reset(game_state={}, role_mapping={0: "player_0", 1: "player_1"})
        for seat in range(2):
            self.state.game_info[seat] |= {"illegal_moves": 0, "unreadable_moves": 0}
            self._tell(seat, self.game.guide().briefing(seat), Kind.PROMPT)
        self._ask(movers)

    def get_observation(self) -> tuple[int, list[Any]]:
        check_reset(self._engine.ready)
        return super().get_observation()

    def step(self, action: str | None) -> tuple[bool, dict[str, Any]]:
        """Play the move in a reply; None is one that was cut short."""
        engine = self._engine
        check_reset(engine.ready and not self.state.done)
        if not isinstance(action, str | None):
            raise InputError(f"an action must be a reply as text, not {inputs.shown(action)}")
        seat, move, before = self.state.current_player_id, read_move(self.game, action or ""), self.view()
        legal = move is not None and bool(self._out.masks[seat][0, move])
        verdict: dict[str, Any] = {"player_id": seat, "unreadable": move is None}
        verdict["illegal"] = move is not None and not legal
        if self._graded and legal:
            verdict["cost"] = self.game.solve(self._reward).cost(engine.batch.states, seat, move)
        else:
            verdict["cost"] = refused_cost(self.game) if self._graded else None
        played = move if legal and move is not None else self._refuse(seat, move)
        engine.actions[0] = NOTHING
        engine.actions[0, seat] = played
        movers = engine.step(self._out)
        self._returns += self._out.rewards[0]

        for reader in range(2):
            if lines := self._narrate(before, seat, played, as_seen_by(reader)):
                self._tell(reader, "\n".join(lines), Kind.GAME_ACTION_DESCRIPTION)
        events = self._narrate(before, seat, played, AGENTS)
        self.state.logs += [(textarena.GAME_ID, event) for event in events]
        self.state.step(rotate_player=False)  # a turn of Sorts is several moves, so the rules say who is next
        if movers:
            self._ask(movers)
        else:
            self._finish(" ".join(events[-1:]))
        return not movers, self._info(verdict)

    def _info(self, verdict: dict[str, Any]) -> dict[str, Any]:
        """A verdict is held while its player has a secret: a cost hints at it, and a refusal says that it is random."""
        public = [self.state.done or not self._has_secret(seat) for seat in range(2)]
        waiting = [*self._held, verdict]
        revealed = [each for each in waiting if public[each["player_id"]]]
        self._held = [each for each in waiting if not public[each["player_id"]]]
        for each in revealed:
            for fault in ("illegal", "unreadable"):
                self.state.game_info[each["player_id"]][f"{fault}_moves"] += each[fault]
        info = verdict | {"revealed": revealed}
        if not public[verdict["player_id"]]:
            info |= {"unreadable": None, "illegal": None, "cost": None}
        return info

    def _has_secret(self, seat: int) -> bool:
        """Whether its view holds more than a spectator's, apart from whose view it is."""
        spectators = vars(self.view())
        return any(value != spectators[name] for name, value in vars(self.view(seat)).items() if name != "seat")

    def _refuse(self, seat: int, move: int | None) -> int:
        """Do as `illegal` says. Returns the move to play instead, or `NOTHING` after a forfeit."""
        engine, batch, record = self._engine, self._engine.batch, self.state.game_info[seat]
        unclear = "Your reply did not end with exactly one move."
        why = unclear if move is None else self.game.guide().why_illegal(self.view(seat), move)
        if engine.raises:
            raise InputError(why)
        if engine.terms.forfeit:
            board = batch.states[0]["board"]
            board["movers"], board["winner"] = 0, 1 - seat
            batch.episodes["forfeited"] = record["invalid_move"] = True
            self._tell(seat, why, Kind.GAME_ADMIN)
            return NOTHING
        drawn, probs = np.zeros(1, np.int64), self._out.masks[seat].astype(np.float32)
        sample(batch.episodes, np.array([0]), np.array([seat]), probs, drawn)
        self._tell(seat, f"{why} A random legal move takes its place.", Kind.GAME_ADMIN)
        return int(drawn[0])

    def _narrate(self, before: View, seat: int, played: int, names: tuple[str, str]) -> list[str]:
        if played == NOTHING:
            return [f"{names[seat]} gave no legal move, and forfeited the game."]
        return self.game.guide().narrate(before, self.view(), names, played)

    def _tell(self, seat: int, message: str, kind: Any) -> None:
        """For one player's eyes. TextArena's `add_observation` would put it in the logs too."""
        self.state.observations[seat].append((textarena.GAME_ID, message, kind))

    def _ask(self, movers: int) -> None:
        self.state.current_player_id = seat = int(movers == 2)
        self._tell(seat, self.game.guide().question(self.view(seat), seat), Kind.GAME_BOARD)

    def _finish(self, reason: str) -> None:
        self.state.done, self.state.rewards = True, dict(enumerate(self._returns.tolist()))
        for record in self.state.game_info.values():
            record["reason"] = reason or "The game is over."

    def close(self) -> tuple[dict[int, float] | None, dict[int, dict[str, Any]]]:
        check_reset(self._engine.ready)
        return super().close()

    def view(self, player_id: int | str | None = None) -> View:
        """All that a player may know; with no player, all that a spectator may."""
        return self._engine.view(0, None if player_id is None else seat_of(player_id))

    def get_board_str(self) -> str:
        """What TextArena's `SimpleRenderWrapper` draws."""
        return self.game.text(self.view())


def register_all() -> list[str]:
    """Enter each preset in TextArena's registry, unless it is there. Returns their ids."""
    registration, ids = textarena.envs.registration, []
    latest = [textarena.wrappers.GameBoardObservationWrapper]  # its other wrappers would keep a game over a reset
    for name, versions in GAMES.items():
        for version, preset in versions.items():
            kind = preset.kind
            ids.append(f"{kind.name.capitalize()}-v{version}{name.removeprefix(kind.name)}")
            if ids[-1] not in registration.ENV_REGISTRY:
                wrappers = {"default": latest, "-train": latest}
                registration.register_with_versions(ids[-1], partial(TextEnv, kind), wrappers, **preset.options)
    return ids
