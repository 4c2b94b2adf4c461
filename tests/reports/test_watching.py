"""Watching a replay: its costs, its pages in a terminal, and its GIF."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from stored_replays import MAINSPRING, POSED, SORTS, reopened, stored, with_move
from typer.testing import CliRunner

from agents.displays import commentary, gif
from agents.loading.replays import from_dict, load_replay
from agents.reports.review import review
from duel_cli.app import app, run
from duel_cli.terminal import stepping
from duel_core.engine.replay import Replay
from mainspring_env import Mainspring
from sorts_env import Sorts

MEDIA = Path(__file__).parents[2] / "docs" / "media"


def alike(frame, picture):
    """Whether a GIF's frame shows this picture above its caption, but for the rounding of colours."""
    return (abs(np.array(frame, dtype=int)[: len(picture)] - picture) > 64).sum() < 30


def duel(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def test_a_thrown_game_costs_two():
    # With a and b seen once each, turning the last a and then the marked b hands both pairs to the rival.
    view = {"case": "ab??", "turned": None, "turned_dark": False, "claimed": "", "sticks": [0, 0], "mover": 0}
    moves = [[0, "2"], [0, "1"], [1, "3"], [1, "1"], [1, "0"], [1, "2"]]
    data = stored(rules={"worths": [1, 2]}, start=view | {"after_idle": False}, deal="abab", moves=moves)
    turns = review(from_dict(data))
    assert [turn.cost for turn in turns] == [0, 2, 0, 0, 0, 0]
    assert (turns[1].seat, turns[1].name, turns[1].best) == (0, "1", ("0",))
    pages = commentary.pages(from_dict(data))
    assert pages[2].endswith("Cost: 100.0 percentage points. Best: 0.")
    assert "the costliest was move 2, at 100.0 percentage points.\nNo move by reader cost anything." in pages[-1]


@pytest.mark.parametrize("path", [SORTS, MAINSPRING])
def test_costs_are_the_gaps_between_the_solvers_values(path):
    replay = load_replay(path)
    for turn in review(replay):
        values = {move.name: move.value for move in replay.game.solve().position(turn.before).moves[turn.seat]}
        top = max(values.values())
        assert turn.cost == pytest.approx(top - values[turn.name], abs=1e-6)
        assert turn.best == tuple(name for name, value in values.items() if top - value < 1e-7)


def test_a_game_too_large_to_solve_has_no_costs():
    moves = tuple((0, place) for place in range(20))
    replay = Replay(Sorts(worths=[1] * 10), None, "".join(sorted(2 * "abcdefghij")), moves, ("a", "b"))
    assert {(turn.cost, turn.best) for turn in review(replay)} == {(None, ())}
    assert "no costs: the solver's limit is 9 pairs" in commentary.pages(replay)[-1]


@pytest.mark.parametrize("path", [SORTS, MAINSPRING, POSED])
def test_without_a_terminal_everything_is_printed(path):
    replay, printed = load_replay(path), duel(path)
    assert printed.count("Cost: ") == len(replay.moves)
    assert all(replay.game.guide().board(view, commentary.names(replay)) in printed for view in replay.views())
    assert ("forfeited" in printed) == (replay.forfeit is not None)
    assert "Cost" not in duel(path, "--no-costs")


def test_names_are_shown_as_typed_but_cannot_steer_the_terminal(tmp_path):
    replay = reopened(replace(load_replay(SORTS), players=("[red]<b>é:smile:", "x\x1b[2J\n\ud800")), tmp_path)
    assert r"player_0: [red]<b>é:smile:, player_1: x\x1b[2J\n\ud800" in duel(tmp_path / "game.json")
    assert commentary.names(replace(replay, players=("reader", "reader"))) == ("reader 0", "reader 1")


@pytest.mark.parametrize(
    ("keys", "visited"),
    [
        (["\r", " ", "\x1b[C", "\r", "b", "q"], [0, 1, 2, 3, 3, 2]),
        (["\x1b[D", "G", "g", "\x1b[C\x1b[C", "?", "\x1b[15~", "\x1b"], [0, 0, 3, 0, 2, 2, 2]),
        (["\r", KeyboardInterrupt], [0, 1]),
        ([EOFError], [0]),
        ([""], [0]),
    ],
)
def test_keys_turn_the_pages(keys, visited, monkeypatch, capsys):
    def getchar(pressed=iter(keys)):  # noqa: B008
        if isinstance(key := next(pressed), str):
            return key
        raise key

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("typer.getchar", getchar)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    stepping.show([f"[red]{page}" for page in range(4)])
    assert [int(part[0]) for part in capsys.readouterr().out.split("[red]")[1:]] == [*visited, visited[-1]]


def test_the_command_refuses_without_a_traceback(tmp_path, capsys):
    (tmp_path / "game.json").write_text(json.dumps(with_move(2, [0, "1"])))
    status = run(app, "duel", ["replay", str(tmp_path / "game.json"), "--gif", str(tmp_path / "a")])
    printed = capsys.readouterr()
    assert (status, printed.out, [*tmp_path.iterdir()]) == (2, "", [tmp_path / "game.json"])
    assert printed.err.startswith("error: ") and "move 2" in printed.err


@pytest.mark.parametrize("path", [SORTS, MAINSPRING, POSED])
def test_a_gif_shows_every_flip_and_step(path, tmp_path):
    replay = load_replay(path)
    game, views = replay.game, replay.views()
    expected = [game.picture(views[0])]
    for turn in review(replay, costs=False):
        expected += game.frames(turn.after, turn.before, turn.move) if turn.before != turn.after else []
    expected += [] if replay.forfeit is None else [game.picture(views[-1])]
    duel(path, "--gif", tmp_path / "new" / "game.gif", "--pace", 0.5)
    with Image.open(tmp_path / "new" / "game.gif") as image:
        assert image.info["loop"] == 0
        shown = [(frame.convert("RGB"), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    # The last picture may show twice, under two captions.
    assert len(shown) - len(expected) in (0, 1)
    for (frame, _), picture in zip(shown, expected, strict=False):
        assert alike(frame, picture)
    assert [duration for _, duration in shown] == [1000, *[500] * (len(shown) - 2), 2000]


def test_a_gif_takes_any_name(tmp_path):
    gif.write_gif(replace(load_replay(POSED), players=("Zoë 名\n\ud800", "W" * 100_000)), tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as image:
        assert image.n_frames == 3


def test_a_gif_is_refused_before_any_harm(tmp_path):
    replay = reopened(load_replay(SORTS), tmp_path)
    with pytest.raises(ValueError, match="names the replay itself"):
        duel(tmp_path / "game.json", "--gif", tmp_path / "game.json")
    for pace in (0, float("nan"), 1000):
        with pytest.raises(ValueError, match="pace must be"):
            gif.write_gif(replay, tmp_path / "game.gif", pace)
    with pytest.raises(ValueError, match=r"must end in \.gif"):
        gif.write_gif(replay, tmp_path / "game.png")
    game = Mainspring(floor="/".join(["I" + "." * 24 + "C"] + ["." * 26] * 25), winds=256)
    endless = Replay(game, None, [0] * 256, ((0, 0), (1, 0)) * 256, ("a", "b"))
    with pytest.raises(ValueError, match="the limit is 1,000,000,000"):
        gif.write_gif(endless, tmp_path / "game.gif")
    assert [*tmp_path.iterdir()] == [tmp_path / "game.json"] and load_replay(tmp_path / "game.json") == replay


@pytest.mark.parametrize("name", ["sorts", "mainspring"])
def test_the_readmes_animations_are_small_and_end_as_their_replays_do(name):
    replay = load_replay(MEDIA / f"{name}.json")
    with Image.open(MEDIA / f"{name}.gif") as image:
        image.seek(image.n_frames - 1)
        last = np.array(image.convert("RGB"))[:480].astype(int)
    # Loosely, as releases of Pillow differ in how they set text.
    assert abs(last - replay.game.picture(replay.views()[-1])).mean() < 2, "run `make media`"
    assert (MEDIA / f"{name}.gif").stat().st_size < 700_000
