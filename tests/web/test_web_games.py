"""Playing, learning and looking inside, through the server's routes."""

import numpy as np
import pytest
from keyboards import Typist
from liars_dice import Dice
from served import serving

import agents
from agents.loading import replays
from agents.reports.review import review
from duel_cli.terminal import human
from duel_cli.web.inside import study
from duel_core.engine.replay import Replay
from mainspring_env import Mainspring
from sorts_env import Sorts

GAMES = pytest.mark.parametrize("game", ["sorts", "mainspring"])


def told(state):
    return [line for frame in state["frames"] for line in frame["told"]]


def odds(step, whose):
    return {entry["name"]: entry[whose] for entry in step["moves"] if entry[whose] > 1e-6}


@GAMES
@pytest.mark.parametrize("seat", [0, 1])
def test_a_game_goes_as_it_does_in_the_terminal(site, game, seat):
    path = site.begin("games", game=game, rival="reader", seat=seat)
    hint = site.hint(path)
    state, back = site.finish(path), site.ask(f"{path}/look-back")
    replay = replays.from_dict(site.ask(f"{path}/replay"))
    own = [turn for turn in review(replay) if turn.seat == seat]
    assert [(move["name"], move["cost"]) for move in back["moves"]] == [(turn.name, turn.cost) for turn in own]
    assert state["winner"] == replay.winner

    typist = Typist("hint", *(turn.name for turn in own))
    typed = human.play(replay.game, "reader", seat=seat, seed=0, terminal=typist)
    assert typed.to_dict() == replay.to_dict()
    for text in (*told(state), hint["text"], back["heading"], back["verdict"]):
        assert " ".join(text.split()) in typist.words


def test_a_move_that_is_illegal_or_stale_changes_nothing(site):
    path = site.begin("games", game="sorts", rival="random")
    state = site.move(path, "3")
    assert "just turned" in site.move(path, "3", 400)["error"]
    assert "moved on" in site.refusal(f"{path}/moves", {"typed": "4", "seen": 1}, 409)
    assert "moved on" in site.refusal(f"{path}/hint", {"seen": 1}, 409)
    assert site.ask(path).items() >= state.items()
    site.finish(path)
    assert "no move" in site.move(path, "4", 400)["error"]
    assert "no move" in site.hint(path, 400)["error"]


@GAMES
@pytest.mark.parametrize("number", range(1, 7))
def test_every_lesson_can_be_passed(site, game, number):
    lesson, path = site.api.menu.game(game).lessons()[number - 1], site.begin("lessons", game=game, number=number)
    state = site.ask(path)
    assert (state["lesson"]["text"], state["lesson"]["moral"]) == (lesson.text, lesson.moral)
    if lesson.rival:
        assert state["names"][1] == lesson.rival
        assert site.finish(path)["winner"] is not None
        return
    wrong = next(move["name"] for move in state["moves"] if move["name"] not in lesson.accepted)
    assert site.move(path, wrong, 400)["error"].endswith(lesson.reminder)
    assert site.hint(path)["text"].endswith(lesson.accepted[0])
    assert site.move(path, lesson.accepted[0])["prompt"] is None


def test_a_march_has_a_frame_for_each_step(site):
    frames = site.move(site.begin("lessons", game="mainspring", number=4), "rrr")["frames"]
    steps = [frame for frame in frames if frame.get("marching")]
    assert [frame["march"][-1]["event"] for frame in steps] == ["shove"] * 3 + ["move"] * 3
    assert [frame["couriers"][0] for frame in steps] == ["c3", "b3", "c3", "c3", "d3", "d3"]
    assert ["shoving" in frame["told"][0] for frame in steps] == [True] * 3 + [False] * 3


def test_a_route_stays_put_at_a_burn_and_ends_on_the_bench(site):
    for number, name, route in ((3, "up down right", "c3 c3 c3 d3"), (2, "right right down", "d3 e3 f3")):
        moves = site.ask(site.begin("lessons", game="mainspring", number=number))["moves"]
        assert next(move["route"] for move in moves if move["name"] == name) == route.split()


def test_a_claimed_pair_is_shown_before_it_leaves(site):
    *_, both, after = site.move(site.begin("lessons", game="sorts", number=2), "9")["frames"]
    assert [both["case"][both[place]] for place in ("turned", "second")] == ["c", "c"]
    assert after["case"].count(".") == 2


def test_an_agent_with_memory_has_its_own_in_each_game(site, guests):
    paths = [site.begin("games", game="mainspring", rival=guests[1]) for _ in range(2)]
    for third in ("up", "down"):
        for path in paths:
            march = site.move(path, "lll")["frames"][-1]["march"]
            assert [step["gear"] for step in march if step["house"]] == ["up", "up", third]


@GAMES
def test_the_odds_and_costs_are_the_agents_and_the_solvers(site, game, guests):
    path = site.begin("matches", game=game, players=["random", guests[0]])
    replay = replays.from_dict(site.ask(f"{path}/replay"))
    inside = site.ask(f"{path}/inside", {"agent": guests[0]})
    for step, turn in zip(inside["steps"][:-1], review(replay), strict=True):
        (played,) = (entry for entry in step["moves"] if entry["name"] == turn.name)
        assert (played["move"], played["cost"]) == (step["played"], pytest.approx(turn.cost, abs=1e-6))
        assert odds(step, "agent") == {step["moves"][0]["name"]: 1}
        assert step["risk"] == pytest.approx(step["moves"][0]["cost"])
        solved = replay.game.solve().position(turn.before).moves[turn.seat]
        assert odds(step, "perfect") == pytest.approx({m.name: m.probability for m in solved if m.probability > 1e-6})
    assert any(step["risk"] for step in inside["steps"][:-1])
    for step in site.ask(f"{path}/inside", {"agent": "perfect"})["steps"][:-1]:
        assert odds(step, "agent") == pytest.approx(odds(step, "perfect"), abs=1e-6)
        assert step["risk"] == step.get("exposure", 0) == 0


def test_a_mixtures_odds_follow_what_its_moves_have_shown():
    game = Mainspring(winds=2)
    always = [agents.Agent(str(move), lambda views, masks, move=move: [move] * len(masks)) for move in (0, 1)]
    mixture = agents.load(game, dict(zip(always, (1, 3), strict=True)))
    replay = Replay(game, None, [0, 0], ((0, 0), (1, 1)) * 2, ("a", "b"))
    found = [step["moves"][0]["agent"] for step in study(replay, mixture)["steps"][:-1]]
    assert found == pytest.approx([0.25, 0.25, 1, 0])


def test_a_sample_of_an_agents_play_is_not_taken_for_its_odds():
    game = Mainspring(winds=2)
    replay = Replay(game, None, [0, 0], ((0, 0), (1, 1)) * 2, ("a", "b"))
    for deterministic in (True, False):
        agent = agents.Agent("up", lambda observations, masks: [0], deterministic=deterministic)
        found = study(replay, agent)
        assert ("exposure" in found["steps"][0]) == deterministic
        assert any("one sample" in note for note in found["notes"]) != deterministic


@GAMES
def test_each_costliest_mistake_opens_at_its_position(site, game):
    path = site.begin("matches", game=game, players=["random", "random"])
    report = agents.evaluate(site.api.menu.game(game), "random", games=2, mistakes=5)
    found = site.mistakes(path, "random")
    assert found
    for each, mistake in zip(found, report.mistakes, strict=True):
        step = site.ask(f"games/{each['key']}/inside", {"agent": "random"})["steps"][each["step"]]
        assert (each["cost"], step["seat"]) == (mistake.cost, mistake.seat)
        assert step.get("exposure", step["risk"]) == pytest.approx(mistake.cost, abs=1e-6)
        assert {**step["scene"], "seat": None}.items() >= {**mistake.view, "seat": None}.items()


def test_an_agent_that_cannot_be_searched_says_why(site, guests):
    path = site.begin("matches", game="mainspring", players=[guests[1], "random"])
    assert "it has memory" in site.mistakes(path, guests[1], 400)["error"]


@GAMES
def test_play_goes_on_from_any_position_of_an_opened_replay(site, game):
    played = site.ask(f"{site.begin('matches', game=game, players=['random', 'random'])}/replay")
    path = site.begin("replays/game.json", **played)
    *steps, _ = site.ask(f"{path}/inside", {})["steps"]
    for index, step in enumerate(steps):
        state = site.ask(site.begin(f"{path}/play-on", step=index, rival="reader"))
        assert state["seat"] == step["seat"]
        assert step["scene"].items() <= state["frames"][-1].items()
    assert site.finish(site.begin(f"{path}/play-on", step=1, rival="reader"))["winner"] is not None
    assert "step" in site.refusal(f"{path}/play-on", {"step": len(steps), "rival": "reader"})


@pytest.mark.slow
@pytest.mark.parametrize("make", [Dice, lambda: Sorts(list(range(1, 17)))], ids=["dice", "large"])
def test_a_game_with_no_solution_is_played_without_grades(make):
    pytest.importorskip("uvicorn")
    with serving([game := make()]) as site:
        path = site.begin("games", game=game.name, rival=game.rungs[-2], seat=1)
        assert "no hint" in site.hint(path)["text"]
        site.finish(path)
        assert "cannot be graded" in site.ask(f"{path}/look-back")["heading"]
        inside = site.ask(f"{path}/inside", {"agent": "random"})
    assert "cannot be graded" in inside["notes"][0]
    assert np.allclose([sum(odds(step, "agent").values()) for step in inside["steps"][:-1]], 1)
