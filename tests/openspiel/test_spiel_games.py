"""The games as OpenSpiel sees them: its own checks, our envs' games, copies, secrecy, recall and resampling."""

import copy
import pickle
import subprocess
import sys
import unittest
from collections import Counter

import numpy as np
import pytest
from graded import MODULES

from duel_core import InputError
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

pyspiel = pytest.importorskip("pyspiel")

from open_spiel.python.algorithms import generate_playthrough, get_all_states  # noqa: E402
from open_spiel.python.observation import make_observation  # noqa: E402
from spiel_games import at_random, secrets_of, side_by_side, trees  # noqa: E402

from duel_core.adapters import open_spiel  # noqa: E402
from duel_core.adapters.open_spiel import replay  # noqa: E402

FLOOR = "..../.IC./...."
RULES = [
    ("sorts", {}),
    ("sorts", {"worths": [1, 1, 2], "idle": "ends", "encoding": "letters"}),
    ("sorts", {"worths": "3,1,2,2", "idle": "never", "bookkeeping": False}),
    ("mainspring", {}),
    ("mainspring", {"floor": "crowded", "winds": 3, "lead": "alternating", "encoding": "history"}),
    ("mainspring", {"floor": "#...\n.IC.\n....", "winds": 70}),
]
each_rules = pytest.mark.parametrize(("name", "options"), RULES)
LEFT, RIGHT = 0b101010, 0b111111


@each_rules
def test_random_sim_test(name, options):
    for tree in trees(name, **options):
        pyspiel.random_sim_test(tree, num_sims=3, serialize=True, verbose=False)


@pytest.mark.parametrize(("name", "options"), [("sorts", {"worths": [1, 2]}), ("mainspring", {"winds": 2})])
def test_generate_playthrough(name, options):
    for tree in trees(name, **options):
        lines = generate_playthrough.playthrough_lines(str(tree), seed=0, alsologtostdout=False)
        assert "IsTerminal() = True" in lines and any(line.startswith("InformationStateString(1)") for line in lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "suite"),
    [
        ("sorts", {}, "Partial"),
        ("mainspring", {"winds": 3}, "Partial"),
        ("sorts", {"worths": [1, 2], "encoding": "letters"}, "Full"),
        ("mainspring", {"floor": FLOOR, "winds": 1, "lead": "alternating"}, "Full"),
    ],
)
def test_api_test(name, options, suite):
    from open_spiel.integration_tests import api_test

    tree = trees(name, **options)[-1 if suite == "Full" else 0]  # a full walk needs turns
    checks = type("Checks", (getattr(api_test, f"EnforceAPIOn{suite}TreeBase"),), {"game": tree, "game_name": name})
    checks.test_number_of_nodes = None  # it compares with the counts recorded for OpenSpiel's own games
    checks.test_game_is_perfect_recall = lambda _: suite == "Full" and api_test._assert_is_perfect_recall(tree)
    result = unittest.defaultTestLoader.loadTestsFromTestCase(checks).run(unittest.TestResult())
    assert result.testsRun >= 5 and not result.errors + result.failures


@each_rules
def test_a_game_is_the_envs_game(name, options):
    tree, env, rng = trees(name, **options)[0], MODULES[name].parallel_env(**options), np.random.default_rng(0)
    for seed in range(5):
        for state, seen in side_by_side(tree, env, secrets_of(env.game, rng), at_random(seed)):
            for seat, own in enumerate(seen.values()):
                assert state.observation_tensor(seat) == (own["observation"] if name == "sorts" else own).tolist()
            if name == "sorts" and not state.is_terminal():
                assert state.legal_actions_mask() == seen[f"player_{state.current_player()}"]["action_mask"].tolist()
        assert len(state.history()) <= tree.max_history_length()


def test_chance_draws_among_the_unseen_sorts():
    state = replay(sorts_v0.open_spiel_game(worths=[1, 2, 3]), [0, 1, 1, 1, 2, 2, 3])  # the b's are found; then a c
    assert state.chance_outcomes() == [(0, 2 / 3), (2, 1 / 3)]
    assert state.action_to_string(2) == "c"


@each_rules
def test_copies_of_every_state_are_alike_and_apart(name, options):
    rng = np.random.default_rng(0)
    for tree in trees(name, **options):
        assert pyspiel.load_game(str(tree)) == tree == pickle.loads(pickle.dumps(tree))
        state = tree.new_initial_state()
        for _ in range(5):
            before = exposed(state, 1), state.history()
            stored = tree.deserialize_state(state.serialize())
            copies = [state.clone(), copy.deepcopy(state), pickle.loads(pickle.dumps(state)), stored]
            both = state.is_simultaneous_node()
            action = [0, 21] if both else int(rng.choice(state.legal_actions()[:2]))
            for each in (*copies, state):
                assert (exposed(each, 1), each.history()) == before
                each.apply_actions(action) if both else each.apply_action(action)
            assert all(exposed(each, 0) == exposed(state, 0) for each in copies)


def python(code, given=b""):
    return subprocess.run([sys.executable, "-c", code], input=given, capture_output=True, check=False)


@pytest.mark.slow
def test_a_pickled_state_opens_in_a_new_process_which_then_ends_cleanly():
    state = replay(sorts_v0.open_spiel_game(worths=[1, 2]), [0, 1, 3])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).child(0).information_state_string())"
    done = python(code, pickle.dumps(state))
    assert (done.returncode, done.stdout.decode().strip()) == (0, state.child(0).information_state_string())


@pytest.mark.slow
def test_only_open_spiel_game_needs_the_extra():
    code = "import sys; sys.modules['pyspiel'] = None; import agents, sorts_env; sorts_env.sorts_v0.env(); print('ok')"
    done = python(f"{code}; sorts_env.sorts_v0.open_spiel_game()")
    assert done.stdout.strip() == b"ok" and b"pip install '.[openspiel]'" in done.stderr.splitlines()[-1]


def test_load_game_takes_options():
    tree = sorts_v0.open_spiel_game(worths=[1, 2], bookkeeping="no", encoding="Letters")
    assert tree == pyspiel.load_game("python_sorts(worths=1 2,bookkeeping=false,encoding=letters)")
    assert tree == pyspiel.load_game("python_sorts", {"worths": "1,2", "bookkeeping": False, "encoding": "letters"})
    assert mainspring_v0.open_spiel_game() == pyspiel.load_game("python_mainspring") != tree


def test_bad_input_is_named_and_changes_nothing():
    with pytest.raises(InputError, match="worths, bookkeeping, idle, encoding"):
        sorts_v0.open_spiel_game(winds=3)
    sorts, mainspring = sorts_v0.open_spiel_game(worths=[1, 2]), mainspring_v0.open_spiel_game(winds=1)
    for tree, history, action, message in [
        (sorts, [0, 0], 0, r"legal actions are \[1, 2, 3\]"),
        (sorts, [0, 0], 99, "illegal"),
        (sorts, [0, 0, 1, 0, 2], 0, r"legal actions are \[1\]"),
        (sorts, [], [0, 1], "use apply_action here"),
        (mainspring, [0], 5, "use apply_actions"),
        (mainspring, [0], [0, 64], "illegal"),
        (mainspring, [0, 0, 0], 0, "over"),
    ]:
        before = exposed(state := replay(tree, history), 0)
        with pytest.raises(InputError, match=message):
            state.apply_actions(action) if isinstance(action, list) else state.apply_action(action)
        assert (exposed(state, 0), state.history()) == (before, history)
    with pytest.raises(InputError, match="no parameters"):
        make_observation(sorts, params={"size": 1})
    assert make_observation(sorts, pyspiel.IIGObservationType(perfect_recall=False, public_info=False)) is None


def exposed(state, seat):
    strings = state.information_state_string(seat), state.observation_string(seat)
    tensors = np.float32(state.information_state_tensor(seat) + state.observation_tensor(seat)).tobytes()
    return strings, tensors, state.legal_actions(seat), state.chance_outcomes() if state.is_chance_node() else None


def future_leaks(name):
    """Whether twins differ, whose records hold different dark letters or later leads."""
    tree, rng = trees(name)[0], np.random.default_rng(0)
    found = []
    for _ in range(2):
        state, trace = tree.new_initial_state(), []
        states, choices = tree.states(state.node.position), np.random.default_rng(1)
        tree.game.fix_secrets(states, secrets_of(tree.game, rng) if name == "sorts" else [0, *[len(found)] * 11])
        state.trail = open_spiel.Trail(state.node._replace(position=states.tobytes()), ())
        for _ in range(12):
            trace += [exposed(state, 0), exposed(state, 1), str(state)]
            if state.is_simultaneous_node():
                state.apply_actions([0, 21])
            else:
                state.apply_action(choices.choice(state.legal_actions()))
        found.append(trace)
    return found[0] != found[1]


def winding_leaks():
    """Whether Coral can tell Ivory's 64 windings apart before the march, or either house a gear that never ran."""
    tree, in_turns = trees("mainspring", floor=FLOOR)
    waiting = [exposed(replay(in_turns, [0, 0, 21, 1, winding]), 1) for winding in range(64)]
    ended = [[replay(tree, [0, RIGHT - 3 + gear, 0]) for gear in range(4)], []]
    ended[1] = [replay(tree, [0, RIGHT, gear]) for gear in range(4)]
    assert all(state.is_terminal() for states in ended for state in states)
    unrun = [[(exposed(state, 1 - house), str(state)) for state in ended[house]] for house in range(2)]
    return any(seen.count(seen[0]) < len(seen) for seen in (waiting, *unrun))


def test_secrets_stay_secret():
    assert not (future_leaks("sorts") or future_leaks("mainspring") or winding_leaks())


def test_a_planted_leak_is_caught(monkeypatch):
    honest = open_spiel.SpielGame._seen

    def with_secrets(self, position, seat, recall):
        observation, text = honest(self, position, seat, recall)
        return observation, f"{text} {self.game.secrets(self.states(position))}"

    with monkeypatch.context() as patch:
        patch.setattr(open_spiel.SpielGame, "_seen", with_secrets)
        assert future_leaks("sorts") and future_leaks("mainspring")
    monkeypatch.setattr(
        open_spiel.Observer, "_remembered", lambda self, state, _: [m[::2] for m in state.trail.moves if self.recall]
    )
    assert winding_leaks()


@pytest.mark.parametrize("encoding", ["letters", "case"])
def test_strings_and_tensors_have_perfect_recall(encoding):
    tree = sorts_v0.open_spiel_game(worths=[1, 2], encoding=encoding, idle="once" if encoding == "letters" else "never")
    recalled, strings, tensors = set(), set(), set()
    depth = -1 if encoding == "letters" else 6
    for state in get_all_states.get_all_states(tree, depth, include_terminals=False).values():
        seat, earlier, own = state.current_player(), tree.new_initial_state(), []
        for action in state.history():
            if earlier.current_player() == seat:
                own.append((*earlier.observation_tensor(), action))
            earlier.apply_action(action)
        string, tensor = state.information_state_string(), np.float32(state.information_state_tensor()).tobytes()
        recalled.add(((seat, *own, *state.observation_tensor()), string, tensor))
        strings.add(string)
        tensors.add(tensor)
    assert len(recalled) == len({each[0] for each in recalled}) == len(strings) == len(tensors) > 20


def test_a_house_recalls_its_rivals_gears_whatever_it_observes():
    tree = mainspring_v0.open_spiel_game()
    first, second = (replay(tree, [0, 0, coral, 0, 0, 0, 0]) for coral in (0b000000, 0b000011))  # the last gear burns
    assert first.observation_tensor(0) == second.observation_tensor(0)
    assert first.information_state_tensor(0) != second.information_state_tensor(0)
    assert first.information_state_string(0) != second.information_state_string(0)


def test_resampling_forgets_the_hidden_winding_and_nothing_else():
    tree, in_turns = trees("mainspring", floor=FLOOR)

    def drawn(state, seat, count):
        sampler = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
        twins = [tree.resample(state, seat, sampler) for _ in range(count)]
        assert exposed(twins[0], seat) == exposed(state, seat)
        return Counter(tuple(twin.history()) for twin in twins)

    first, second = (drawn(replay(in_turns, [0, 0, 21, 1, winding]), 1, 600) for winding in (LEFT, RIGHT))
    assert first == second and set(first) == {(0, 0, 21, 1, winding) for winding in range(64)}
    assert set(drawn(replay(in_turns, [0, LEFT]), 0, 5)) == {(0, LEFT)}
    assert set(drawn(replay(tree, [0, RIGHT, 0]), 0, 100)) == {(0, RIGHT, winding) for winding in range(16)}
    assert set(drawn(replay(tree, [0, RIGHT, 0]), 1, 30)) == {(0, winding, 0) for winding in range(60, 64)}

    state = replay(sorts_v0.open_spiel_game(), [0, 3])
    twin = state.resample_from_infostate(0, pyspiel.UniformProbabilitySampler(0.0, 1.0))
    assert exposed(twin, 0) == exposed(state, 0) and twin is not state
