"""Twin games that differ only in a secret get the same responses, byte for byte, until they end."""

import json
from itertools import chain, repeat

import numpy as np
import pytest

from duel_cli import coach
from duel_cli.web import api, scenes
from duel_cli.web.web_game import WebGame
from duel_core import Agent, InputError
from duel_core.engine.game_batch import GameBatch

DEAL, LEADS = "abcdbadc", [0, 1, 1, 0]
STAY = 0  # up up up, with which a courier never arrives
SEATS = pytest.mark.parametrize("seat", [0, 1])
GAMES = pytest.mark.parametrize("game", ["sorts", "mainspring"])


def transcript(site, game, seat, moves, secrets, winding=STAY):
    """Every response that can be had over so many moves, and the last scene. `winding` is the rival's next."""
    read_options, sent = GameBatch.read_options, []
    windings = chain(repeat(STAY, moves), repeat(winding))

    def send(path, body=None):
        sent.append(site.send(f"/api/{path}", body))
        return json.loads(sent[-1][2])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GameBatch, "read_options", lambda batch, options: read_options(batch, secrets))
        patch.setattr(api.secrets, "token_hex", lambda size: "twin")
        if game == "mainspring":
            patch.setattr(site.api.menu, "agent", lambda game, name: Agent(name, lambda *_: [next(windings)]))
        path = f"games/{send('games', {'game': game, 'rival': 'random', 'seat': seat})['key']}"
        for made in range(moves + 1):
            state = send(path)
            assert state["winner"] is None
            seen = len(state["frames"])
            for door in (f"{path}/look-back", f"{path}/replay", "unfinished"):
                send(door)
            for door, body in (("hint", {"seen": seen}), ("inside", {}), ("play-on", {"step": 0, "rival": "random"})):
                send(f"{path}/{door}", body)
            send(f"{path}/moves", {"typed": "99", "seen": seen})
            send(f"{path}/moves", {"typed": state["moves"][0]["name"], "seen": 0})
            if (turned := state["frames"][-1].get("turned")) is not None:
                send(f"{path}/moves", {"typed": str(turned), "seen": seen})
            if made < moves:
                send(f"{path}/moves", {"typed": state["moves"][0]["name"], "seen": seen})
    return sent, state["frames"][-1]


def twin_of(secrets, scene):
    """Other secrets that agree with all that has been seen."""
    if "leads" in secrets:
        return {"leads": [lead ^ (wind > scene["wind"]) for wind, lead in enumerate(LEADS, 1)]}
    deal, dark = np.array(list(DEAL)), [place for place, face in enumerate(scene["case"]) if face == "?"]
    deal[dark] = np.roll(deal[dark], 1)
    return {"deal": "".join(deal)}


def leaks(site, game, seat, phases):
    secrets = {"deal": DEAL} if game == "sorts" else {"leads": LEADS}
    for moves in phases:
        first, scene = transcript(site, game, seat, moves, secrets)
        twin = twin_of(secrets, scene)
        assert twin != secrets
        if transcript(site, game, seat, moves, twin, winding=63)[0] != first:
            return True
    return False


@GAMES
@SEATS
def test_no_response_holds_a_secret(site, game, seat):
    assert not leaks(site, game, seat, phases=range(3))


@GAMES
@pytest.mark.parametrize("door", ["scene", "hint", "error", "replay"])
def test_a_planted_leak_is_caught(site, game, door, monkeypatch):
    def secret(*_):
        held = site.api.held["twin"]
        return str(held.game.secrets(held.batch.states))

    def refuse(*_):
        raise InputError(secret())

    to_dict = WebGame.to_dict
    monkeypatch.setattr(
        *{
            "scene": (WebGame, "to_dict", lambda self: {**to_dict(self), "unused": secret()}),
            "hint": (coach, "hint", lambda *_: coach.Hint(secret(), {})),
            "error": (WebGame, "read_move", refuse),
            "replay": (WebGame, "replay", refuse),
        }[door]
    )
    assert leaks(site, game, 0, phases=[0])


def test_a_rival_that_wound_first_and_was_shown_is_caught(site, monkeypatch):
    def rival_first(self):
        self.let_move(1 - self.seat)
        self.frames.append(scenes.scenery(self.game).scene(self.batch.view(0, 1 - self.seat), self.names))

    monkeypatch.setattr(WebGame, "let_agents_move", rival_first)
    assert leaks(site, "mainspring", 0, phases=[0])
