"""`TextPlayer`: what it asks, what it counts and what it keeps."""

import json
import re
import runpy
import sys
import tempfile
import time
import zlib
from pathlib import Path

import gymnasium
import pytest

import agents
from agents import TextPlayer
from agents.text import log as logs
from duel_core import InputError

ROOT = Path(__file__).parents[2]
FORMATS = ROOT / "tests" / "data" / "formats"
SORTS, MAINSPRING = agents.make_game("sorts", worths="1,2,3"), agents.make_game("mainspring", winds=2)
each_game = pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=lambda game: game.name)


class Model:
    """It picks a listed move by the prompt and by how often it has been asked. It fails on the calls in `down`."""

    def __init__(self, reply=None, down=()):
        self.reply, self.down, self.calls, self.batches = reply, down, 0, []

    @property
    def prompts(self):
        return [prompt for batch in self.batches for prompt in batch]

    def __call__(self, prompts):
        self.calls += 1
        if self.calls in self.down:
            raise ConnectionError("the service is down")
        first = len(self.prompts)
        self.batches.append(prompts)
        return [self.answer(prompt, number) for number, prompt in enumerate(prompts, first)]

    def answer(self, prompt, number):
        moves = re.findall(r"\[.*?\]", prompt.rpartition("Legal moves:")[2])
        return self.reply or f"Let me see. I play {moves[zlib.crc32(f'{number}{prompt}'.encode()) % len(moves)]}"


def graded(game, player, games=10, **more):
    return agents.evaluate(game, player, games=games, progress=False, **{"rungs": ["random", "perfect"]} | more)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    return slept


def test_grading_asks_once_for_each_move_of_the_games_asked_for():
    """A game of one wind is one move. So many games would otherwise bring an exploiter."""
    game, model = agents.make_game("mainspring", winds=1), Model()
    report = graded(game, TextPlayer(model), games=100)
    assert list(map(len, model.batches)) == [100, 100]
    assert report.exploitability is None and report.bounds and report.loss_to_perfect
    model = Model()
    agents.ladder(game, TextPlayer(model, batch_size=64), games=100, rungs=["random", "perfect"], progress=False)
    assert list(map(len, model.batches)) == [64, 36, 64, 36]


def test_a_forced_move_is_not_asked_for_nor_a_deterministic_model_twice():
    model = Model()
    graded(SORTS, TextPlayer(model, deterministic=True), games=20)
    assert len(set(model.prompts)) == len(model.prompts)
    assert min(prompt.rpartition("Legal moves:")[2].count("[") for prompt in model.prompts) == 2


@each_game
def test_unreadable_replies_are_counted_apart_and_shown(game):
    model = Model("I would rather not say.")
    report = graded(game, TextPlayer(model), games=4)
    count = len(model.prompts)
    assert (report.unreadable_moves, report.illegal_moves) == (count, 0)
    assert sum(rung["unreadable_moves"] for rung in report.to_dict()["rungs"]) == count
    assert f"Unreadable moves: {count}" in str(report) and agents.Report.from_dict(report.to_dict()) == report


@pytest.mark.slow
def test_the_page_shows_unreadable_moves(tmp_path):
    stored = json.loads((FORMATS / "report-1.json").read_text())
    assert agents.Report.from_dict(stored).unreadable_moves == 0
    agents.write_page(agents.Report.from_dict(stored | {"unreadable_moves": 1234}), tmp_path / "page.html")
    assert re.search(r"Unreadable moves</dt>\s*<dd><strong>1,234", (tmp_path / "page.html").read_text())


def test_illegal_replies_are_counted_as_illegal(tmp_path):
    model = Model("[0]")
    report = graded(SORTS, TextPlayer(model, log=tmp_path / "log.jsonl"))
    illegal = sum("Legal moves: [0]" not in prompt for prompt in model.prompts)
    assert (report.illegal_moves, report.unreadable_moves) == (illegal, 0) and illegal
    assert sum(line["verdict"] == "illegal" for line in lines(tmp_path / "log.jsonl")) == illegal


def test_it_is_an_agent_like_any_other():
    mute, other = Model("Pass."), Model()
    assert graded(SORTS, {TextPlayer(mute): 1, "reader": 1}).unreadable_moves == len(mute.prompts) > 0
    mute = Model("Pass.")
    table = agents.ladder(MAINSPRING, TextPlayer(mute), TextPlayer(other), games=2, rungs=["random"], progress=False)
    counts = [sum(result.unreadable_moves for result in agent.results if result) for agent in table.agents]
    assert counts == [0, len(mute.prompts), 0] and f"{counts[1]} unreadable moves" in str(table)

    env = gymnasium.make("mainspring_env:Mainspring-v0", winds=2, seat=0, opponent=TextPlayer(Model("[left up up]")))
    env.reset(seed=0)
    env.step(0)
    assert [step.gear for step in env.view().march if step.house == 1] == ["left", "up", "up"]
    assert agents.load(MAINSPRING, TextPlayer(Model("[up up down]"))).act(env.view()) == 1


@each_game
def test_the_log_holds_each_moves_exact_cost(game, tmp_path):
    model, path = Model(), tmp_path / "new" / "log.jsonl"
    report = graded(game, TextPlayer(model, log=path), rungs=["perfect"])
    assert [line["prompt"] for line in lines(path)] == model.prompts
    for line in lines(path):
        values = {move.name: move.value for move in game.solve().position(line["view"]).moves[line["seat"]]}
        assert line["cost"] == pytest.approx(max(values.values()) - values[line["move"]], abs=1e-6)
        assert line["prompt"] == game.prompt(line["view"], line["seat"])
    assert sum(line["cost"] for line in lines(path)) / 10 == pytest.approx(report.loss_to_perfect.value)
    assert report.loss_to_perfect.value > 0


def test_a_log_of_a_game_that_cannot_be_solved_has_no_costs(tmp_path):
    game = agents.make_game("sorts", worths=range(1, 11))
    view = {"case": "?" * 20, "turned": None, "turned_dark": False, "claimed": "", "sticks": [0, 0], "mover": 0}
    agents.load(game, TextPlayer(Model("[3]"), log=tmp_path / "log")).act(view | {"after_idle": False})
    assert [(line["move"], line["cost"]) for line in lines(tmp_path / "log")] == [("3", None)]


def test_the_first_format_of_log_opens_and_its_costs_hold():
    kept = list(logs.read(FORMATS / "text-log-1.jsonl"))
    assert {line.verdict for line in kept} == {"legal", "illegal", "unreadable"}
    for line in kept:
        game = agents.make_game(line.game, **line.options)
        values = {move.name: move.value for move in game.solve().position(line.view).moves[line.seat]}
        earned = values.get(line.move, sum(values.values()) / len(values))
        assert line.cost == pytest.approx(max(values.values()) - earned, abs=1e-6)


def test_a_call_that_fails_is_tried_again(waits):
    assert graded(SORTS, TextPlayer(Model(down=(3, 4, 9)))) == graded(SORTS, TextPlayer(Model()))
    assert waits == [1, 4, 1]


@pytest.mark.parametrize("way", ["the same player", "its log", "the rescued log"])
@each_game
def test_a_service_that_stays_down_loses_nothing(game, way, tmp_path, caplog):
    steady, failing = Model(), Model(down=(8, 9, 10))
    whole = graded(game, TextPlayer(steady, batch_size=4))
    player = TextPlayer(failing, batch_size=4, log=tmp_path / "log" if way == "its log" else None)
    with pytest.raises(ConnectionError):
        graded(game, player)
    advice = re.search(r"name='(.*)', log='(.*)', resume=True", caplog.text)
    name, path = advice[1], Path(advice[2])
    assert sorted(line["prompt"] for line in lines(path)) == sorted(failing.prompts)
    if way != "the same player":
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n") + b'{"format": 1, "pla')
        player = TextPlayer(failing, batch_size=4, name=name, log=path, resume=True)
    assert graded(game, player) == whole and failing.prompts == steady.prompts
    if way != "the same player":
        assert sorted(line.prompt for line in logs.read(path)) == sorted(steady.prompts)


def test_a_log_is_added_to_and_used_again_only_when_asked(tmp_path):
    path, counts = tmp_path / "log", []
    for options in ({"resume": True}, {}, {"resume": True, "name": "text player"}, {"resume": True, "name": "other"}):
        graded(MAINSPRING, TextPlayer(model := Model(), log=path, **options), games=2)
        counts.append(len(model.prompts))
    assert counts == [8, 8, 0, 8] and len(lines(path)) == 24
    with pytest.raises(InputError, match="resume needs a `name`"):  # nothing says that this is the same model
        TextPlayer(Model(), log=path, resume=True)


@pytest.mark.parametrize("returned", ["[1]", ["[1]"], [1, 2], None])
def test_ask_must_return_a_string_for_each_prompt(returned):
    with pytest.raises(InputError, match="a string for each of its 2 prompts"):
        graded(MAINSPRING, TextPlayer(lambda prompts: returned), games=2)


def test_none_is_an_unreadable_reply():
    assert graded(MAINSPRING, TextPlayer(lambda prompts: [None] * len(prompts)), games=2).unreadable_moves == 8


def test_bad_arguments_are_refused_before_any_call(tmp_path):
    (tmp_path / "notes").write_text("hello\n")
    (tmp_path / "later").write_text('{"format": 2}\n')
    for options, cause in [
        ({"ask": "gpt"}, "ask must be a function"),
        ({"log": tmp_path}, "is a folder"),
        ({"resume": True}, "needs the `log`"),
        ({"batch_size": 0}, "batch_size"),
        ({"log": tmp_path / "notes", "resume": True}, "line 1 of .* is not valid JSON"),
        ({"log": tmp_path / "later", "resume": True}, "has format 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            TextPlayer(**{"ask": Model()} | options)


@pytest.mark.slow
@pytest.mark.torch
def test_the_example_grades_a_real_model(monkeypatch, tmp_path, capsys):
    hub = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(hub, "HF_HUB_DISABLE_TELEMETRY", True)  # it is imported before the example can say so
    pytest.importorskip("transformers")
    flags = "--game mainspring --option winds=1 --games 2 --tokens 4 --log"
    monkeypatch.setattr(sys, "argv", ["", *flags.split(), str(tmp_path / "log")])
    report = runpy.run_path(str(ROOT / "examples" / "language_model.py"), run_name="__main__")["report"]
    assert [line["reply"] for line in lines(tmp_path / "log")] == ["", ""]  # both run out of tokens
    assert report.unreadable_moves == 2
    assert str(report) in capsys.readouterr().out
