"""Impossible set-ups get an error that names the cause, and input as people type it reads like the clean form."""

import codecs

import numpy as np
import pytest
from adapters import GAMES, SMALL, Aec, each_adapter, each_game, each_one_seat_adapter, plain
from plain_rules import sorts_view

import agents
from duel_cli.commands.common import rule_options
from mainspring_env import Mainspring
from sorts_env import Sorts

BAD_OPTIONS = [
    ("sorts", {"colour": 1}, "unknown option 'colour'.*worths.*render_mode"),
    ("sorts", {"floor": "crowded"}, "unknown option 'floor' for sorts"),
    ("sorts", {"worths": [1]}, "2 to 16 pairs"),
    ("sorts", {"worths": [1] * 17}, "2 to 16 pairs"),
    ("sorts", {"worths": range(10**18)}, "2 to 16 pairs"),
    ("sorts", {"worths": 8}, "worths must be a list"),
    ("sorts", {"worths": [1, 0]}, "worth.*from 1 to 1,000"),
    ("sorts", {"worths": [1, 2.5]}, "worth.*whole number"),
    ("sorts", {"bookkeeping": "maybe"}, "true or false"),
    ("sorts", {"idle": "twice"}, "once, never, ends"),
    ("sorts", {"encoding": "pixels"}, "case, letters"),
    ("sorts", {"encoding": "view"}, "choose from: case, letters$"),  # only a policy may read views
    ("sorts", {"illegal": "ignore"}, "replace, forfeit, raise"),
    ("sorts", {"reward": "points"}, "outcome, margin"),
    ("mainspring", {"reward": "margin"}, "choose from: outcome$"),
    ("mainspring", {"winds": 0}, "winds.*from 1 to 256"),
    ("mainspring", {"winds": 257}, "winds.*from 1 to 256"),
    ("mainspring", {"lead": "ivory"}, "drawn, alternating"),
    ("mainspring", {"floor": "crowed"}, "standard, crowded"),
    ("mainspring", {"floor": 7}, "standard, crowded"),
    ("mainspring", {"floor": "all"}, "write floors=all"),
    ("mainspring", {"floor": ""}, "one I"),
    ("mainspring", {"floor": "I..C/..."}, "ragged.*4, 3"),
    ("mainspring", {"floor": "I..C/I..."}, "one I.*has 2"),
    ("mainspring", {"floor": "I.../...."}, "one C.*has 0"),
    ("mainspring", {"floor": "I#.C/#..."}, "Ivory's courier on a2 is walled in"),
    ("mainspring", {"floor": "C.I./...."}, "Coral's courier on a2 is on its bench"),
    ("mainspring", {"floor": "I" + "." * 25 + "C"}, "27×1.*26×26"),
]


@each_adapter
def test_a_bad_option_is_named_with_the_valid_choices(adapter):
    for game, options, cause in BAD_OPTIONS:
        with pytest.raises((ValueError, TypeError), match=cause) as error:  # Gymnasium raises its own TypeError
            adapter(game, **options)
        assert error.errisinstance(ValueError)


@each_one_seat_adapter
@each_game
def test_a_bad_opponent_or_seat(adapter, game):
    for options, cause in [
        ({"opponent": "genius"}, "random, .*reader, perfect"),
        ({"opponent": 3}, "a rung"),
        ({"opponent": {}}, "a weight above zero"),
        ({"opponent": {"random": 0}}, "a weight above zero"),
        ({"opponent": {"random": -1, "reader": 2}}, "not negative"),
        ({"opponent": {"random": np.nan}}, "finite"),
        ({"opponent": {"random": "half"}}, "number"),
        ({"seat": 2}, "random, 0, 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            adapter(game, **options)


@each_game
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 1.5}, "num_envs"),
        ({"threads": 0}, "threads.*1 to 256"),
        ({"autoreset_mode": "sometimes"}, "next_step, same_step, disabled"),
        ({"render_mode": "svg"}, "ansi, rgb_array, human"),
        ({"starts": []}, "starts must be a list"),
        ({"starts": 5}, "starts must be a list"),
        ({"starts": [5]}, "a view"),
    ],
)
def test_a_bad_option_of_the_vector_env(game, options, cause):
    with pytest.raises(ValueError, match=cause):
        GAMES[game].module.GymVectorEnv(**options)


CASE = sorts_view("..b? ?c??", claimed="a", sticks=(1, 0))
FLOOR = {"couriers": ["b3", "d1"], "wind": 2, "lead": 1}
BAD_RESETS = {
    "sorts": [
        ({"view": CASE | {"case": "..bbbc??"}}, "3 sorts of 'b'"),
        ({"view": CASE | {"case": "..b?ac??"}}, "3 sorts of 'a'"),
        ({"view": CASE | {"case": "..b??c?"}}, "8 places, not 7"),
        ({"view": CASE | {"case": "..b??e??"}}, "made of 'abcd"),
        ({"view": CASE | {"case": ".?b??c??"}}, "1 claimed places"),
        ({"view": CASE | {"sticks": [1, 1]}}, "do not add up"),
        ({"view": CASE | {"case": "..??..??", "claimed": "ad", "sticks": [2, 3]}}, "do not add up"),
        ({"view": CASE | {"turned": 3}}, "must show its letter"),
        ({"view": CASE | {"turned": 8}}, "turned.*0 to 7"),
        ({"view": CASE | {"turned_dark": True}}, "no sort is turned"),
        ({"view": CASE | {"mover": 2}}, "mover"),
        ({"view": CASE | {"mover": None}}, "finished"),
        ({"view": CASE | {"winner": 0}}, "finished"),
        ({"view": {"case": CASE["case"]}}, "lacks turned, "),
        ({"view": FLOOR}, "lacks case"),
        ({"view": "..b??c??"}, "a view or its dict"),
        ({"deal": "aaabbcdd"}, "each of 'abcd' twice"),
        ({"deal": "aabb"}, "8 places"),
        ({"deal": "aabbddcc", "view": CASE}, "'d' at place 5.*contradicts"),
        ({"deal": "ddbbacac", "view": CASE}, "'d' at place 0.*contradicts"),
    ],
    "mainspring": [
        ({"view": FLOOR | {"couriers": ["c2", "d1"]}}, "c2 stands in a vise"),
        ({"view": FLOOR | {"couriers": ["d1", "d1"]}}, "both couriers stand on d1"),
        ({"view": FLOOR | {"couriers": ["f3", "d1"]}}, "on its bench"),
        ({"view": FLOOR | {"couriers": ["b4", "d1"]}}, "no square 'b4'.*a1 to f3"),
        ({"view": FLOOR | {"couriers": ["b3"]}}, "couriers must be a list of 2"),
        ({"view": FLOOR | {"wind": 13}}, "wind.*1 to 12"),
        ({"view": FLOOR | {"lead": 2}}, "lead"),
        ({"view": FLOOR | {"winner": 0}}, "finished"),
        ({"view": FLOOR | {"gears": ["up"] * 3}}, "seat"),
        ({"view": FLOOR | {"gears": ["up", "up", "north"], "seat": 0}}, "up, down, left, right"),
        ({"view": CASE}, "lacks couriers"),
        ({"leads": [0, 1]}, "one for each wind.*12"),
        ({"leads": [2] * 12}, "a lead"),
        ({"leads": [0] * 12, "view": FLOOR}, "contradict the view"),
    ],
}


@each_adapter
@each_game
def test_an_impossible_position_is_named(adapter, game):
    driver = adapter(game, **({"worths": SMALL} if game == "sorts" else {}))
    for options, cause in BAD_RESETS[game]:
        with pytest.raises(ValueError, match=cause):
            driver.reset(0, **options)


def test_a_position_must_agree_with_the_rule_options():
    with pytest.raises(ValueError, match="allows no idle turn"):
        Aec("sorts", worths=SMALL, idle="never").reset(0, view=CASE | {"after_idle": True})
    for options in ({"view": FLOOR | {"lead": 0}}, {"leads": [0] * 12}):
        with pytest.raises(ValueError, match="alternating lead"):
            Aec("mainspring", lead="alternating").reset(0, **options)


@each_one_seat_adapter
def test_names_in_any_case(adapter):
    typed = adapter("sorts", opponent=" READER", encoding="Letters", illegal="RAISE", reward="Margin", idle="Never ")
    clean = adapter("sorts", opponent="reader", encoding="letters", illegal="raise", reward="margin", idle="never")
    games = [(each.reset(0), each.finish(np.random.default_rng(0)))[1] for each in (typed, clean)]
    assert [frame.outcome() for frame in games[0]] == [frame.outcome() for frame in games[1]]
    assert agents.make_game(" Sorts") == Sorts()
    assert agents.make_game("MAINSPRING-Crowded") == Mainspring("Crowded")


@pytest.mark.parametrize(
    "worths", ["1,2,3", " [1, 2, 3] ", "1 2 3", "1;2;3", (1, 2, 3), np.arange(1, 4), [1.0, 2, "3"]]
)
def test_worths_as_typed(worths):
    assert Sorts(worths).options["worths"] == [1, 2, 3]


@pytest.mark.parametrize("off", [False, 0, "False", "no", " OFF", np.False_, np.int64(0)])
def test_flags_as_typed(off):
    assert Sorts(bookkeeping=off).options["bookkeeping"] is False


PRINTED = "    3  . . . . . .\n    2  I . # . . C\n    1  . . . . . .\n       a b c d e f\n"


@pytest.mark.parametrize(
    "floor",
    [
        " Standard\n",
        "....../i.#..c/......",
        "....../I.#..C/....../",
        "......\nI.#..C\n......\n",
        "\ufeff......\r\nI.#..C\r\n......\r\n\r\n",
        "\n\n......\r\rI.#..C \t\r......",
        ". . . . . .\nI . # . . C\n. . . . . .",
        PRINTED,
    ],
)
def test_floors_as_typed(floor):
    assert Mainspring(floor).options["floor"] == "standard"


def test_a_rendered_floor_reads_back():
    floor = "/".join(["I.#..C"] + ["......"] * 11)
    driver = Aec("mainspring", floor=floor, render_mode="ansi")
    driver.reset(0)
    assert Mainspring(driver.env.render().rpartition("\n")[0]).options["floor"] == floor


def test_row_numbers_must_count_down():
    with pytest.raises(ValueError, match="top row first"):
        Mainspring("1 I..C\n2 ....")


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_floor_files_from_other_editors(tmp_path, mark, encoding, end):
    (path := tmp_path / "my floor.txt").write_bytes(mark + end.join(["", "..#.", "I..C", "", ""]).encode(encoding))
    assert Mainspring(**rule_options("mainspring", [f"floor={path}"])).options["floor"] == "..#./I..C"


@pytest.mark.parametrize(
    ("game", "typed", "clean"),
    [
        ("mainspring", {"view": {"couriers": "B3, D1", "wind": "2", "lead": 1.0}}, {"view": FLOOR}),
        ("mainspring", {"leads": "0 1 " * 6}, {"leads": [0, 1] * 6}),
        ("mainspring", {"leads": np.array([0, 1] * 6, np.int8)}, {"leads": [0, 1] * 6}),
        ("sorts", {"deal": "ABCD\nDCBA"}, {"deal": "abcddcba"}),
        ("sorts", {"view": CASE | {"case": "..B? ?C??", "claimed": "A", "after_idle": "FALSE"}}, {"view": CASE}),
    ],
)
def test_positions_as_typed(game, typed, clean):
    driver, games = Aec(game, **({"worths": SMALL} if game == "sorts" else {})), []
    for options in (typed, clean):
        driver.reset(0, **options)
        games.append(plain([frame.raw for frame in driver.finish(np.random.default_rng(0))]))
    assert games[0] == games[1]
