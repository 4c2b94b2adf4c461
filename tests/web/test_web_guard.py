"""What the server of `duel web` refuses, and the command that starts it."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from served import visit

from duel_cli.web import api
from duel_cli.web.menu import Menu
from duel_core import InputError
from duel_core.registry import make_game
from sorts_env import Sorts

server = pytest.importorskip("duel_cli.web.server")
guard = pytest.importorskip("duel_cli.web.guard")

NEW = {"game": "sorts", "rival": "random"}
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_it_listens_on_loopback_only_and_says_when_its_port_is_taken(monkeypatch):
    with server.listen(0) as first:
        host, port = first.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match=f"port {port} cannot be used"):
            server.listen(port)
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.listen(None) as second:
            assert second.getsockname()[1] != port


def test_a_connection_sends_at_once():
    with server.listen(0) as listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as served:
        assert served.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_openspiels_games_are_refused():
    pytest.importorskip("pyspiel")
    with pytest.raises(InputError, match="duel web has no pages for openspiel:"):
        Menu([make_game("openspiel:kuhn_poker")])


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(headers, site):
    held = list(site.api.held)
    for path, body in (("/api/menu", None), ("/api/games", NEW), ("/js/main.js", None)):
        assert site.send(path, body, headers)[0] == 403
    assert list(site.api.held) == held


def test_its_own_page_gets_in_by_either_name_and_by_a_link(site):
    for host in (f"127.0.0.1:{site.port}", f"localhost:{site.port}"):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert site.send("/api/games", NEW, headers)[0] == 200
    status, headers, _ = site.send("/", None, {"Sec-Fetch-Site": "cross-site"})
    assert status == 200
    assert "default-src 'self'" in headers["content-security-policy"]


def test_the_size_of_a_request_is_bounded(site):
    longest = b'{"game": "sorts", "rival": "random"}'.ljust(guard.MAX_REQUEST_BYTES)
    assert site.send("/api/games", longest)[0] == 200
    assert site.send("/api/games", b"", {"Content-Length": str(guard.MAX_REQUEST_BYTES + 1)})[0] == 413
    assert site.send("/api/games", b"0\r\n\r\n", {"Transfer-Encoding": "chunked"})[0] == 411


def test_the_game_that_was_left_longest_makes_room(site, monkeypatch):
    monkeypatch.setattr(api, "MAX_HELD", 2)
    site.api.held.clear()
    first, second = site.begin("games", **NEW), site.begin("games", **NEW)
    site.ask(first)
    site.begin("games", **NEW)
    assert len(site.api.held) == 2
    assert site.ask(first)["moves"]
    assert "gone" in site.refusal(second, status=404)


def test_no_request_loads_an_agent_or_a_game(site, tmp_path):
    marker, code = tmp_path / "marker", tmp_path / "code.py"
    code.write_text(f"open({str(marker)!r}, 'w').close()")
    name = f"{code}:thing"
    played = site.begin("matches", game="sorts", players=["random", "random"])
    for path, body in [
        ("games", {**NEW, "rival": name}),
        ("games", {**NEW, "game": name}),
        ("lessons", {"game": name, "number": 1}),
        ("matches", {"game": "sorts", "players": ["random", name]}),
        ("replays/game.json", {**site.ask(f"{played}/replay"), "game": name}),
        (f"{played}/inside", {"agent": name}),
        ("mistakes", {"replay": site.ask(f"{played}/replay"), "agent": name}),
        ("mistakes", {"replay": {**site.ask(f"{played}/replay"), "game": name}, "agent": "random"}),
        (f"{played}/play-on", {"step": 0, "rival": name}),
    ]:
        assert "choose from" in site.refusal(path, body)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("games", b"{", "JSON"),
        ("games", b"[]", "object"),
        ("games", {"game": "sorts"}, "rival"),
        ("games", {**NEW, "seat": 2}, "seat"),
        ("lessons", {"game": "sorts", "number": 7}, "lesson"),
        ("replays/list.json", b"[]", "list.json is not a replay"),
        ("replays/a%20b.json", {"game": "sorts", "moves": []}, "a b.json cannot be opened: "),
        ("replays/cut.json", b'{"game": "sorts", "moves": [', "cut.json is not valid JSON"),
    ],
)
def test_a_bad_request_is_told_why(path, body, words, site):
    assert words in site.refusal(path, body)


def test_a_fault_does_not_send_its_text(site, monkeypatch):
    monkeypatch.setattr(site.api.menu, "game", lambda name: {}["the secret"])
    assert "secret" not in site.refusal("games", NEW, 500)


def test_a_named_agent_is_offered_for_the_games_that_it_fits(site, guests):
    sorts, mainspring = site.ask("menu")["games"]
    assert sorts["agents"] == [*Sorts.rungs, guests[0]]
    assert mainspring["agents"][-2:] == list(guests)
    assert sorts["usual"] == guests[0]

    small = [site.api.menu.game("sorts")]
    assert list(Menu(small, ["READER"]).agents(small[0])) == list(Sorts.rungs)
    with pytest.raises(InputError, match="fits no game on offer"):
        Menu(small, guests[1:])
    with pytest.raises(InputError, match="unknown agent 'nobody'"):
        Menu(small, ["nobody"])


@pytest.mark.parametrize("missing", ["starlette", "uvicorn"])
def test_without_the_extra_the_command_names_it(missing):
    code = f"import sys; sys.modules[{missing!r}] = None; import duel_cli; duel_cli.main()"
    done = subprocess.run([sys.executable, "-c", code, "web", "--no-open"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 2
    assert done.stderr.startswith("error: duel web needs the web extra")


@pytest.mark.slow
def test_the_command_serves_every_preset_until_it_is_interrupted():
    bot = f"{EXAMPLES / 'scripted_bot.py'}:policy"
    printed, games = visit(bot)
    assert f"{bot} plays sorts, sorts-small\n" in printed
    assert {game["name"]: game["usual"] for game in games} == {
        "sorts": bot,
        "sorts-small": bot,
        "mainspring": "champion",
        "mainspring-crowded": "champion",
        "mainspring-drawn": "champion",
    }
