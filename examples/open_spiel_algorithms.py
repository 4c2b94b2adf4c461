"""OpenSpiel's own MCCFR, IS-MCTS and PyTorch actor-critic, unchanged, on small rules. Each is then graded."""

import argparse
from functools import partial

import numpy as np
import pyspiel
from open_spiel.python import policy, rl_agent_policy, rl_environment
from open_spiel.python.algorithms import ismcts, mcts, outcome_sampling_mccfr

import agents
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

GAMES = {
    "sorts": (partial(sorts_v0.open_spiel_game, encoding="letters"), {"worths": [1, 2, 3]}),
    "mainspring": (mainspring_v0.open_spiel_game, {"floor": "..#../I#..C/.....", "winds": 2}),
}


def turn_based(game):
    simultaneous = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    return pyspiel.convert_to_turn_based(game) if simultaneous else game


def mccfr(game, args):
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(turn_based(game))
    for _ in range(args.steps // 2):  # an iteration is a game for each seat
        solver.iteration()
    return solver.average_policy()


class Search(policy.Policy):
    """IS-MCTS is a bot, and this makes it a policy."""

    costly = True  # so that grading asks it no more than the games need

    def __init__(self, game, args):
        super().__init__(turn_based(game), [0, 1])
        rng = np.random.RandomState(args.seed)
        rollouts = mcts.RandomRolloutEvaluator(random_state=rng)
        self.bot = ismcts.ISMCTSBot(self.game, rollouts, 1.0, args.simulations, random_state=rng)
        self.bot.set_resampler(partial(game.resample, sampler=rng.uniform))  # `convert_to_turn_based` has none

    def action_probabilities(self, state, player_id=None):
        return dict(self.bot.get_policy(state))


def actor_critic(game, args):
    import torch
    from open_spiel.python.pytorch.policy_gradient import PolicyGradient

    torch.manual_seed(args.seed)
    env = rl_environment.Environment(game, observation_type=rl_environment.ObservationType.OBSERVATION)
    env.seed(args.seed)
    sizes = game.observation_tensor_size(), game.num_distinct_actions()
    settings = {"batch_size": 64, "num_critic_before_pi": 1, "optimizer_str": "adam", "critic_learning_rate": 0.001}
    learners = [PolicyGradient(seat, *sizes, pi_learning_rate=0.003, **settings) for seat in range(2)]
    for _ in range(args.steps):
        step = env.reset()
        while not step.last():
            movers = learners if step.is_simultaneous_move() else [learners[step.current_player()]]
            step = env.step([mover.step(step).action for mover in movers])
        for learner in learners:
            learner.step(step)
    return rl_agent_policy.JointRLAgentPolicy(game, dict(enumerate(learners)), use_observation=True)


ALGORITHMS = {"mccfr": mccfr, "ismcts": Search, "actor-critic": actor_critic}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", choices=ALGORITHMS, help="by default, each in turn")
    parser.add_argument("--game", choices=GAMES, default="sorts")
    parser.add_argument("--steps", type=int, default=10_000, help="games of training")
    parser.add_argument("--simulations", type=int, default=50, help="for each move of IS-MCTS")
    parser.add_argument("--games", type=int, default=200, help="against each rung")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    make, rules = GAMES[args.game]
    names = [args.algorithm] if args.algorithm else list(ALGORITHMS)
    for name in names:
        np.random.seed(args.seed)  # noqa: NPY002 - OpenSpiel's learners draw from the global generator
        trained = ALGORITHMS[name](make(**rules), args)
        trained.name = name
        report = agents.evaluate(args.game, trained, games=args.games, **rules)
        print(report)
