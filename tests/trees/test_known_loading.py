"""An OpenSpiel game's name stands for one game, which is loaded as itself or refused with the reason."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from stored_replays import FORMATS

import agents
from agents.grading import exact
from duel_core import InputError, check_game, openspiel_v0
from duel_core.io import cache, memory
from duel_core.registry import make_game, name_of, stored_game
from known_games.openspiel import table

pyspiel = pytest.importorskip("pyspiel")

NOISY = "add_noise(epsilon=0.5,game=kuhn_poker(),seed=1)"
TALL = "dark_hex(board_size=2,num_rows=3)"  # 3 is the declared default of `num_rows`, but not the real one


def uniform_exploitability(spiel):
    return pyspiel.exploitability(spiel, pyspiel.UniformRandomPolicy(spiel))


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("kuhn_poker(players=2)", "kuhn_poker"),
        ("leduc_poker()", "leduc_poker"),
        ("liars_dice(numdice=1,dice_sides=2)", "liars_dice(dice_sides=2)"),
        ("dark_hex(board_size=2,gameversion=cdh)", "dark_hex(board_size=2)"),
        ("dark_hex(board_size=2,num_rows=3)", "dark_hex(board_size=2,num_rows=3)"),
        ("dark_hex(board_size=2,num_cols=3)", "dark_hex(board_size=2,num_cols=3)"),
        ("dark_hex(board_size=3,num_rows=2,num_cols=3)", "dark_hex(num_rows=2)"),
        ("misere(game=kuhn_poker())", "misere(game=kuhn_poker())"),
        (NOISY, NOISY),
    ],
)
def test_openspiel_loads_the_same_game_from_a_name(typed, name):
    from known_games.openspiel.loading import Loaded

    assert Loaded(typed).name == Loaded(name).name == name
    named, meant = pyspiel.load_game(name), pyspiel.load_game(typed)
    assert named.get_parameters() == meant.get_parameters()


@pytest.mark.slow
def test_two_boards_share_no_tree_and_no_stamp():
    small, tall = make_game("openspiel:dark_hex(board_size=2)"), make_game(f"openspiel:{TALL}")
    assert small.stamp() != tall.stamp()
    assert [game.tree.nodes["action"].max() for game in (small, tall)] == [3, 5]


def test_abrupt_dark_hex_has_openspiels_exploitability():
    name = "dark_hex(board_size=2,gameversion=adh)"
    ours = exact.exploitability(make_game(f"openspiel:{name}"), "random")
    assert ours == pytest.approx(uniform_exploitability(pyspiel.load_game(name)))


def test_a_tree_that_other_code_kept_is_never_read(tmp_path, monkeypatch):
    monkeypatch.setenv("DUEL_CACHE_DIR", str(tmp_path))
    kuhn, leduc = make_game("openspiel:kuhn_poker"), make_game("openspiel:leduc_poker")
    with monkeypatch.context() as earlier:
        earlier.setattr(cache, "package_digest", lambda _: "that of another release")
        kuhn.kept("a tree", lambda: leduc.arrays)
        assert len(kuhn.kept("a tree", lambda: kuhn.arrays)["nodes"]) == 9457
    assert len(kuhn.kept("a tree", lambda: kuhn.arrays)["nodes"]) == 58


def test_a_python_game_that_is_registered_again_is_another_game():
    from open_spiel.python.games import kuhn_poker

    class Doubled(kuhn_poker.KuhnPokerState):
        def returns(self):
            return [2 * each for each in super().returns()]

    class Edited(kuhn_poker.KuhnPokerGame):
        def new_initial_state(self):
            return Doubled(self)

    first = make_game("openspiel:python_kuhn_poker")
    before = exact.exploitability(first, "random")
    pyspiel.register_game(kind := first.spiel.get_type(), Edited)
    try:
        second = make_game("openspiel:python_kuhn_poker")
    finally:
        pyspiel.register_game(kind, kuhn_poker.KuhnPokerGame)
    assert second != first == make_game("openspiel:python_kuhn_poker")
    assert exact.exploitability(second, "random") == pytest.approx(2 * before)


def test_a_name_that_a_function_answers_is_not_kept_on_disk(tmp_path):
    script = """
import os, known_games, pyspiel
from open_spiel.python.games import kuhn_poker
from duel_core.registry import make_game
kind = pyspiel.load_game("python_kuhn_poker").get_type()
for name in ("kuhn_poker", "leduc_poker"):
    pyspiel.register_game(kind, lambda parameters: pyspiel.load_game(name))
    print(len(make_game("openspiel:python_kuhn_poker").tree.nodes), flush=True)
os._exit(0)  # OpenSpiel crashes as it lets go of a function
"""
    env = os.environ | {"DUEL_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["58", "9457"], done.stderr
    assert not list(tmp_path.iterdir())


def test_stored_files_open_under_the_names_and_views_that_they_hold():
    noisy = agents.load_replay(FORMATS / "replay-1-add-noise.json")  # its name lacks the mandatory seed
    assert name_of(noisy.game) == f"openspiel:{NOISY}"
    assert noisy.views()[-1].payoff == pytest.approx(1.4325573613681655)
    assert stored_game("openspiel", 0, noisy.game.options) == noisy.game
    assert agents.load_replay(FORMATS / "replay-1-dark-hex.json").winner == 1  # it starts from OpenSpiel's string


def tensors_of_decisions(state, found):
    if not state.is_terminal():
        found.add((state.current_player(), tuple(state.information_state_tensor())))
        for action in state.legal_actions():
            tensors_of_decisions(state.child(action), found)
    return found


@pytest.mark.parametrize(
    "name",
    [
        "dark_hex(board_size=2)",  # its string tells more than its tensor
        "dark_hex_ir(board_size=2)",  # and this one's less
        pytest.param(TALL, marks=pytest.mark.slow),
    ],
)
def test_a_decision_is_a_seat_and_a_tensor(name):
    game = make_game(f"openspiel:{name}")
    observations = game.grader().observe(np.arange(len(game.tree.decisions)))[0]
    ours = [(seat, tuple(each)) for seat, each in zip(game.tree.decisions["seat"], observations, strict=True)]
    assert sorted(ours) == sorted(tensors_of_decisions(pyspiel.load_game(name).new_initial_state(), set()))
    check_game(game, positions=100)


def test_a_view_does_not_count_the_rivals_hidden_tries():
    def shown(history):
        env = openspiel_v0.env("dark_hex(board_size=2)")
        env.reset(options={"chance": {"history": history}})
        return env.view("player_0")

    assert shown([0, 3]) == shown([0, 0, 3]) != shown([1, 3])


def test_a_tensor_that_forgets_is_refused():
    with pytest.raises(InputError, match="perfect recall"):
        make_game("openspiel:goofspiel(num_cards=4,points_order=descending)")


def test_tensors_take_a_fraction_of_their_size():
    game = make_game("openspiel:goofspiel(imp_info=True,num_cards=4)")
    kept = sum(array.nbytes for name, array in game.arrays.items() if name != "nodes")
    assert kept < len(game.arrays["seats"]) * game.encoding().size * 4 / 2


def test_tensors_beyond_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(table, "MAX_TENSOR_BYTES", 54 * 11 * 4 - 1)
    with pytest.raises(InputError, match="limit for all its information-state tensors"):
        table.tabulate(pyspiel.load_game("kuhn_poker"))


def test_a_tree_that_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "_installed", lambda: 10**6)
    with pytest.raises(InputError, match="its tree needs about 2 MB"):
        table.tabulate(pyspiel.load_game("leduc_poker"))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.posix
def test_a_small_game_needs_little_address_space(tmp_path):
    make_game("openspiel:kuhn_poker")  # which compiles
    script = """
import resource, known_games.openspiel.loading
from duel_core.registry import make_game
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (256 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(len(make_game("openspiel:kuhn_poker").tree.nodes))
"""
    env = os.environ | {"DUEL_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False)
    assert done.stdout == "58\n", done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it limits no process's memory")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("blotto(coins=100,fields=10)", "limit of 2 CPU seconds and 400 MB"),
        ("misere(game=gomoku(size=10000))", "limit of 2 CPU seconds and 400 MB"),
        ("universal_poker(numRanks=20)", "crashes"),
        ("gomoku(dims=10000)", "OpenSpiel says"),
    ],
)
def test_a_game_that_openspiel_cannot_set_up_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        make_game(f"openspiel:{name}")


@pytest.mark.slow
def test_every_game_that_a_refusal_suggests_loads():
    with pytest.raises(InputError) as refusal:
        make_game("openspiel:poker")
    games = [make_game(f"openspiel:{name}") for name in str(refusal.value).partition("; try ")[2].split(" or ")]
    assert len(set(games)) == 4


def test_no_parameter_that_a_refusal_suggests_is_refused():
    with pytest.raises(InputError, match="choose from: discount") as refusal:
        make_game("openspiel:bargaining(turns=1)")
    assert not re.search("file", str(refusal.value))
