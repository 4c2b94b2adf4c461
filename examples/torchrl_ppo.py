"""TorchRL's PPO with masks, on the native vector env."""

import argparse

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.data import Binary
from torchrl.envs import GymWrapper, default_info_dict_reader
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import agents

ENVS = {
    "sorts": {"id": "sorts_env:Sorts-v0", "opponent": "dabbler", "encoding": "letters", "reward": "margin"},
    "mainspring": {"id": "mainspring_env:Mainspring-v0", "opponent": "drifter"},
}
NUM_ENVS = 256
ROLLOUT = 16
EPOCHS = 2
MINIBATCH = 512


def train(game, steps, seed):
    torch.manual_seed(seed)
    # TorchRL resets finished games itself. An illegal action would be a fault in the masking, so let it raise.
    games = gymnasium.make_vec(**ENVS[game], num_envs=NUM_ENVS, autoreset_mode="disabled", illegal="raise")
    size = games.single_observation_space.shape[0]
    actions = int(games.single_action_space.n)
    env = GymWrapper(games, categorical_action_encoding=True)
    mask_spec = Binary(shape=(NUM_ENVS, actions), dtype=torch.int8)
    env.set_info_dict_reader(default_info_dict_reader(["action_mask"], [mask_spec]))
    env.set_seed(seed)

    network = MLP(size, actions, num_cells=[64, 64])
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=lambda logits, mask: MaskedCategorical(logits, mask=mask.bool()),
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]))
    advantage = GAE(gamma=1.0, lmbda=0.8, value_network=critic, average_gae=True)
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.01)
    optimiser = torch.optim.Adam(loss.parameters(), lr=3e-3)

    frames = NUM_ENVS * ROLLOUT
    total = max(steps // frames, 1) * frames
    batches = Collector(env, actor, frames_per_batch=frames, total_frames=total, auto_register_policy_transforms=True)
    for batch in batches:
        with torch.no_grad():
            rows = advantage(batch).reshape(-1)
        for _ in range(EPOCHS):
            for indices in torch.randperm(frames).split(MINIBATCH):
                terms = loss(rows[indices])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimiser.step()

    @torch.no_grad()
    def policy(observations, masks):
        return MaskedCategorical(network(torch.as_tensor(observations)), mask=torch.as_tensor(masks)).probs

    return agents.Agent("TorchRL PPO", policy, ENVS[game].get("encoding"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="sorts")
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate(args.game, train(args.game, args.steps, args.seed), exact=False)
    print(report)
