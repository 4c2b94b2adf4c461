"""OpenSpiel's policies that are for another game or one seat, or are asked in another way."""

import pytest

import agents
from agents.grading import exact
from duel_core import InputError
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

pyspiel = pytest.importorskip("pyspiel")

from open_spiel.python import policy  # noqa: E402
from open_spiel.python.algorithms import best_response, exploitability  # noqa: E402

KUHN = pyspiel.load_game("kuhn_poker")


def grade(name, spiel_policy):
    return exact.exploitability(agents.make_game(f"openspiel:{name}"), spiel_policy)


@pytest.mark.parametrize("kind", [pyspiel.ExternalSamplingMCCFRSolver, pyspiel.OutcomeSamplingMCCFRSolver])
@pytest.mark.parametrize("iterations", [1, 100])
def test_mccfr_is_graded_in_its_own_game_alone(kind, iterations):
    solver = kind(KUHN, seed=0)
    for _ in range(iterations):
        solver.run_iteration()
    learned = solver.average_policy()
    assert grade("kuhn_poker", learned) == pytest.approx(pyspiel.exploitability(KUHN, learned), abs=1e-6)
    for other in ("leduc_poker", "liars_dice(dice_sides=2)"):  # the second has some of Kuhn's strings
        with pytest.raises(InputError, match="for another game"):
            agents.load(f"openspiel:{other}", learned)


def test_a_partial_table_is_graded_in_its_own_game_alone():
    partial = pyspiel.PartialTabularPolicy({"2b": [(0, 0.0), (1, 1.0)]})
    assert grade("kuhn_poker", partial) == pytest.approx(pyspiel.exploitability(KUHN, partial), abs=1e-6)
    with pytest.raises(InputError, match="for another game"):
        agents.load("openspiel:leduc_poker", partial)


def test_a_policy_for_any_game_is_not_refused():
    assert grade("kuhn_poker", pyspiel.UniformPolicy()) == pytest.approx(11 / 24)


@pytest.mark.parametrize("seat", [0, 1])
def test_a_policy_for_one_seat_is_refused_with_the_cause(seat):
    python = best_response.BestResponsePolicy(KUHN, seat, policy.UniformRandomPolicy(KUHN))
    cpp = pyspiel.TabularBestResponse(KUHN, seat, pyspiel.UniformRandomPolicy(KUHN).policy_table())
    cpp.value("")
    for response in (python, cpp.get_best_response_policy()):
        with pytest.raises(InputError, match=f"as player {1 - seat}.*for one seat"):
            grade("kuhn_poker", response)


def last(state):
    return {action: float(action == state.legal_actions()[-1]) for action in state.legal_actions()}


class Last(policy.Policy):
    def action_probabilities(self, state):
        return last(state)


class LastOnCpp(pyspiel.Policy):
    def action_probabilities(self, state):
        return last(state)


def test_a_method_may_take_the_state_alone():
    wanted = exploitability.exploitability(KUHN, Last(KUHN, [0, 1]))
    assert grade("kuhn_poker", Last(KUHN, [0, 1])) == pytest.approx(wanted)
    assert grade("kuhn_poker", LastOnCpp()) == pytest.approx(wanted)


def test_it_may_in_the_duels_too_unless_both_seats_move():
    def illegal_moves(tree, form):
        return agents.evaluate(tree.game, Last(form, [0, 1]), games=2, rungs=["random"], exact=False).illegal_moves

    sorts, mainspring = sorts_v0.open_spiel_game(worths=[1, 2]), mainspring_v0.open_spiel_game(winds=1)
    assert illegal_moves(sorts, sorts) == illegal_moves(mainspring, pyspiel.convert_to_turn_based(mainspring)) == 0
    with pytest.raises(InputError, match="must take a player_id"):
        illegal_moves(mainspring, mainspring)
