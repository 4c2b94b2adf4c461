"""Grade a chat model from Hugging Face, by name. It needs `transformers` and PyTorch."""

import argparse
import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Hugging Face's libraries read this as they are imported

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import agents


def chat(name, tokens, temperature):
    """Return a function from a list of prompts to the model's replies. A reply that runs out of tokens is None."""
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name)
    model = model.cuda() if torch.cuda.is_available() else model.float()  # few CPUs are quick at 16 bits
    sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
    stop_tokens = torch.tensor(model.generation_config.eos_token_id, device=model.device)

    def ask(prompts):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        output = model.generate(**batch, max_new_tokens=tokens, pad_token_id=tokenizer.pad_token_id, **sampling)
        replies = output[:, batch["input_ids"].shape[1] :]
        return [
            tokenizer.decode(reply, skip_special_tokens=True) if torch.isin(reply, stop_tokens).any() else None
            for reply in replies
        ]

    return ask


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--game", default="sorts-small")
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="a rule option")
    parser.add_argument("--rung", action="append", help="a rung to play; by default, perfect alone")
    parser.add_argument("--games", type=int, default=10, help="against each rung")
    parser.add_argument("--tokens", type=int, default=256, help="the most in a reply")
    parser.add_argument("--temperature", type=float, default=0.7)
    parser.add_argument("--log", help="a JSON Lines file for the prompts and replies; those in it are used again")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    options = {}
    for option in args.option:
        key, _, value = option.partition("=")
        options[key] = value
    game = agents.make_game(args.game, **options)
    torch.manual_seed(args.seed)
    player = agents.TextPlayer(
        chat(args.model, args.tokens, args.temperature),
        name=f"{args.model} (temperature {args.temperature}, {args.tokens} tokens)",
        log=args.log,
        resume=args.log is not None,
        deterministic=args.temperature == 0,
        batch_size=16,
    )
    report = agents.evaluate(game, player, games=args.games, seed=args.seed, rungs=args.rung or ["perfect"])
    print(report)
