"""Fine-tune a chat model with TRL's GRPO, rewarding each reply by its move's exact cost. It needs `trl`."""

import argparse
import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Hugging Face's libraries read this as they are imported

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
parser.add_argument("--game", default="sorts-small")
parser.add_argument("--prompts", type=int, default=2000)
parser.add_argument("--updates", type=int, default=500)
parser.add_argument("--replies", type=int, default=8, help="to each prompt")
parser.add_argument("--tokens", type=int, default=256, help="the most in a reply")
parser.add_argument("--out", default="runs/grpo")
args = parser.parse_args()

config = GRPOConfig(
    args.out,
    max_steps=args.updates,
    num_generations=args.replies,
    per_device_train_batch_size=args.replies,
    max_completion_length=args.tokens,
    mask_truncated_completions=True,  # a reply that was cut short may happen to end with a move
    bf16=torch.cuda.is_available(),
    report_to="none",
)
dataset = Dataset.from_list(agents.prompt_dataset(args.game, args.prompts))
trainer = GRPOTrainer(args.model, reward_funcs=agents.move_reward, args=config, train_dataset=dataset)
trainer.train()
trainer.save_model()  # to grade it: python examples/language_model.py --model runs/grpo
