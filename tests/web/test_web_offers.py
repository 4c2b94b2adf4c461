"""What the server offers a person: mixtures, a way back to a game, and only those hints and searches that work."""

import json

import pytest
from served import serving

import agents
from agents.loading import replays
from agents.reports.review import review
from duel_cli.web import api
from duel_cli.web.menu import Menu
from duel_core import Agent, InputError
from mainspring_env import Mainspring
from sorts_env import Sorts

pytest.importorskip("uvicorn")

SMALL, SHORT = Sorts([1, 2, 3, 4]), Mainspring(winds=4)


@pytest.mark.parametrize(
    ("words", "shares"), [(["reader=1", "racer=1"], (0.5, 0.5)), (["reader", "racer=3"], (0.25, 0.75))]
)
def test_agents_with_weights_are_one_mixture(words, shares):
    menu, name = Menu([SMALL, SHORT], words), " ".join(words)
    members = {member.name: share for member, share in menu.agent(SHORT, name).members}
    assert members == {"reader": shares[0], "racer": shares[1]}
    assert menu.games_of(name) == ["mainspring"]
    assert menu.offer(SHORT)["usual"] == name


def test_a_file_whose_name_ends_like_a_weight_is_one_agent(tmp_path):
    path = tmp_path / "rate=0.1"
    agents.export(SHORT, {"reader": 1, "walker": 1}, path)
    assert list(Menu([SHORT], [str(path), "racer"]).guests) == [str(path), "racer"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["racer=1", "nobody=1"], "unknown agent 'nobody'"),
        (["racer=1", "grabber=1"], "grabber is a rung of another game"),
        (["reader=-1"], "the weight of reader"),
        (["reader=0"], "weight"),
    ],
)
def test_a_mixture_that_cannot_play_is_told_why(words, cause):
    with pytest.raises(InputError, match=cause):
        Menu([SMALL, SHORT], words)


@pytest.mark.parametrize(
    ("game", "seats"), [("sorts", ("the first player", "the second player")), ("mainspring", ("Ivory", "Coral"))]
)
def test_whoever_plays_on_is_told_that_they_take_over(site, game, seats):
    path = site.begin("matches", game=game, players=["random", "random"])
    movers = [seat for seat, _ in site.ask(f"{path}/replay")["moves"]]
    for seat in (0, 1):
        state = site.ask(site.begin(f"{path}/play-on", step=movers.index(seat), rival="random"))
        assert [frame["told"] for frame in state["frames"]] == [[f"You take over here, as {seats[seat]}."]]


def test_every_game_that_was_played_in_is_listed_with_how_far_it_is(site, guests):
    site.restart()
    for winds in range(4):
        path = site.begin("games", game="mainspring", rival=guests[0])
        for _ in range(winds):
            site.move(path, "lll")
    site.move(site.begin("games", game="sorts", rival="random"), "3")
    site.move(site.begin("lessons", game="sorts", number=2), "9")
    site.finish(site.begin("games", game="sorts", rival="random"))
    assert [game["progress"] for game in site.ask("unfinished")] == [
        "after your flip 1, 0 to 0",
        "wind 4 of 4, on a2",
        "wind 3 of 4, on a2",
        "wind 2 of 4, on a2",
    ]


def test_only_another_played_game_pushes_out_one_that_was_played_in(site, monkeypatch):
    monkeypatch.setattr(api, "MAX_HELD", 2)
    site.restart()
    site.move(first := site.begin("games", game="sorts", rival="random"), "3")
    for _ in range(3):
        site.begin("matches", game="sorts", players=["random", "random"])
    assert [f"games/{game['key']}" for game in site.ask("unfinished")] == [first]
    for _ in range(3):
        site.move(site.begin("games", game="sorts", rival="random"), "3")
    assert "gone" in site.refusal(first, status=404)


@pytest.mark.parametrize(("game", "seat", "move"), [("mainspring", 0, "lll"), ("sorts", 1, None)])
@pytest.mark.parametrize("kind", [KeyError, InputError])
def test_a_rival_that_raises_is_named_and_can_be_asked_again(site, monkeypatch, caplog, game, seat, move, kind):
    faults = [kind("the secret")] * 2

    def bot(observations, masks):
        if faults:
            raise faults.pop()
        return masks.argmax(axis=1)

    monkeypatch.setattr(site.api.menu, "agent", lambda game, name: Agent(name, bot))
    path = site.begin("games", game=game, rival="bot", seat=seat)
    first = site.move(path, move) if move else site.ask(path)
    for state in (first, site.ask(path)):
        assert state["failure"].startswith("bot failed on its turn.")
        assert (state["prompt"], state["winner"]) == (None, None)
        assert "secret" not in json.dumps({**state, "game": None})
    assert "the secret" in caplog.text
    state = site.ask(path)
    assert state["failure"] is None
    assert state["prompt"]


def test_a_page_that_is_behind_is_given_no_cause(site):
    site.move(path := site.begin("games", game="sorts", rival="random"), "3")
    assert "tab" not in site.refusal(f"{path}/hint", {"seen": 1}, 409)


def test_on_drawn_floors_hints_and_costs_come_from_the_floor_in_play():
    with serving([Mainspring("drawn")]) as site:
        path = site.begin("games", game="mainspring-drawn", rival="random")
        offered, hint = site.ask(path)["hints"], site.hint(path)
        site.finish(path)
        played, back = site.ask(f"{path}/replay"), site.ask(f"{path}/look-back")
        inside = site.ask(f"{path}/inside", {"agent": "champion"})

    start = played["start"]
    fixed = {"rules": Mainspring(start.pop("floor")).options}
    turns = review(replays.from_dict(played | fixed))
    solved = Mainspring(**fixed["rules"]).solve().position(start).moves[0]
    assert offered
    assert hint["probs"] == pytest.approx({str(m.action): m.probability for m in solved if m.probability > 1e-6})
    costs = [turn.cost for turn in turns if turn.seat == 0]
    assert any(costs)
    assert [move["cost"] for move in back["moves"]] == pytest.approx(costs)
    shown = [step["moves"][step["played"]]["cost"] for step in inside["steps"][:-1]]
    assert shown == pytest.approx([turn.cost for turn in turns], abs=1e-6)
    assert (inside["graded"], inside["searchable"]) == (True, False)


def test_a_search_is_offered_only_where_it_can_be_made(site, guests, monkeypatch):
    path = site.begin("matches", game="mainspring", players=["random", "random"])

    def searchable(name):
        return site.ask(f"{path}/inside", {"agent": name})["searchable"]

    def fragile(observations, masks):
        assert len(masks) == 1
        return [0]

    assert (searchable("reader"), searchable(guests[0]), searchable(guests[1])) == (True, True, False)
    others = {"mixture": agents.load(SHORT, {"reader": 1, "racer": 1}), "fragile": Agent("fragile", fragile)}
    monkeypatch.setattr(site.api.menu, "agent", lambda game, name: others[name])
    assert (searchable("mixture"), searchable("fragile")) == (False, False)


@pytest.mark.parametrize(("game", "rung"), [("sorts", "reader"), ("mainspring", "racer")])
def test_the_last_lesson_leads_to_the_next_rung(site, game, rung):
    assert site.ask(site.begin("lessons", game=game, number=6))["lesson"]["stronger"] == rung
