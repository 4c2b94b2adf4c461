"""The dataset and the reward for fine-tuning, and the ids in TextArena."""

import importlib.util
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import agents
from duel_core import InputError
from sorts_env import sorts_v0

EXAMPLES = Path(__file__).parents[2] / "examples"
GAMES = [agents.make_game("sorts", worths=[1, 2, 3, 4]), agents.make_game("mainspring-crowded", winds=3)]


def rewards(rows, completions):
    """As TRL calls it: by keywords, with every column."""
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return agents.move_reward(prompts=columns.pop("prompt"), completions=completions, trainer_state=None, **columns)


@pytest.mark.parametrize("game", GAMES, ids=["sorts", "mainspring"])
def test_every_prompt_is_another_position_whose_moves_are_rewarded_as_the_solver_values_them(game):
    rows = agents.prompt_dataset(game, 40, min_cost=0.3, chat=False)
    assert len({row["prompt"] for row in rows}) == 40 and {row["seat"] for row in rows} == {0, 1}
    for row in rows:
        view = json.loads(row["view"])
        assert row["prompt"] == game.prompt(view, row["seat"]) and not view.get("gears")
        moves = agents.solve(game).position(view).moves[row["seat"]]
        earned = rewards([row] * len(moves), [f"I think.\n[{move.name}]" for move in moves])
        best = max(move.value for move in moves)
        assert earned == pytest.approx([move.value - best for move in moves], abs=1e-6)
        assert max(earned) == 0 and -2 <= min(earned) <= -0.3


def test_a_refused_reply_earns_less_than_any_move_and_games_can_be_mixed():
    sorts = next(row for row in agents.prompt_dataset(GAMES[0], 40) if "." in json.loads(row["view"])["case"])
    (mainspring,) = agents.prompt_dataset(GAMES[1], 1)
    claimed = f"[{json.loads(sorts['view'])['case'].index('.')}]"
    assert rewards([sorts] * 5, [claimed, "[uuu]", "No idea.", None, [{"role": "assistant"}]]) == [-3] * 5
    best = [
        f"[{game.action_name(row['move_costs'].index(0))}]"
        for game, row in zip(GAMES, (sorts, mainspring), strict=True)
    ]
    assert rewards([sorts, mainspring], [[{"role": "assistant", "content": reply}] for reply in best]) == [0, 0]
    assert rewards([sorts], [[{"role": "assistant", "content": [{"type": "text", "text": best[0]}]}]]) == [0]
    assert [message["role"] for message in sorts["prompt"]] == ["user"]


def test_a_row_of_another_task_gets_none():
    (row,) = agents.prompt_dataset(GAMES[1], 1)
    other = dict.fromkeys(row)  # a dataset fills the columns that a task lacks with None
    assert rewards([other, row, other], ["seven", "seven", [{"content": [{"type": "image"}]}]]) == [None, -3, None]
    for column in ("move_costs", "duel_stamp"):
        with pytest.raises(InputError, match="keep both columns"):
            rewards([row | {column: None}], ["[uuu]"])


def test_a_seed_repeats_its_rows_and_they_are_plain_json():
    rows = agents.prompt_dataset(GAMES[0], 10, seed=1)
    assert json.loads(json.dumps(rows)) == agents.prompt_dataset(GAMES[0], 10, seed=1)
    assert rows != agents.prompt_dataset(GAMES[0], 10, seed=2)


@pytest.mark.parametrize(
    ("size", "options", "cause"),
    [
        (10**5, {"worths": [1, 2]}, r"only \d+ positions"),
        (10**9, {}, "1,000,000"),
        (1, {"min_cost": 2.5}, "only 0 positions"),
        (1, {"min_cost": float("nan")}, "min_cost"),
        (1, {"worths": [1] * 12}, "cannot be solved"),
    ],
)
def test_a_dataset_that_cannot_be_made_is_refused(size, options, cause):
    with pytest.raises(InputError, match=cause):
        agents.prompt_dataset(GAMES[0], size, **options)


@pytest.mark.parametrize("completions", [["[1]", "[2]"], [7], "7"])
def test_completions_of_another_form_are_refused(completions):
    with pytest.raises(InputError, match="completion"):
        rewards(agents.prompt_dataset(GAMES[0], 1), completions)


def test_textarena_makes_each_game_by_its_id(monkeypatch):
    textarena = pytest.importorskip("textarena")
    monkeypatch.setattr(textarena.envs.registration, "ENV_REGISTRY", {})
    ids = agents.register_text_envs()
    assert ids == agents.register_text_envs() and {"Sorts-v0", "Mainspring-v0", "Mainspring-v0-crowded"} <= set(ids)
    assert textarena.make("Mainspring-v0-crowded-train", winds=3, costs=False).game == GAMES[1]
    env, bare = textarena.make("Sorts-v0-small"), textarena.make("Sorts-v0-small-raw")
    assert type(bare) is type(sorts_v0.text_env()) and env.game == agents.make_game("sorts-small")
    for _ in range(2):  # the first game leaves no trace in the second
        env.reset(num_players=2, seed=0)
        assert env.get_observation() == (0, env.game.prompt(env.view(0), 0))
        env.step("[0]")


@pytest.mark.slow
@pytest.mark.torch
def test_trl_trains_on_them(monkeypatch, tmp_path):
    hub = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(hub, "HF_HUB_DISABLE_TELEMETRY", True)  # it is imported before the example can say so
    pytest.importorskip("trl")
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tiny = LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    for part in (tokenizer, AutoModelForCausalLM.from_config(tiny)):
        part.save_pretrained(tmp_path / "tiny")
    flags = f"--model {tmp_path / 'tiny'} --prompts 2 --updates 1 --replies 2 --tokens 4 --out {tmp_path}"
    monkeypatch.setattr(sys, "argv", ["", *flags.split()])
    trainer = runpy.run_path(str(EXAMPLES / "grpo.py"))["trainer"]
    assert -3 <= trainer.state.log_history[-1]["rewards/move_reward/mean"] <= 0
    assert (tmp_path / "config.json").exists()


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize("example", ["grpo.py", "language_model.py"])
def test_an_example_turns_telemetry_off(example):
    """Offline, and only as far as its help, so that nothing is sent even if it does not."""
    if importlib.util.find_spec("trl") is None:
        pytest.skip("needs trl")
    code = """
import contextlib, runpy, sys
with contextlib.suppress(SystemExit):
    runpy.run_path(sys.argv[1], run_name="__main__")
assert sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY
"""
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "DO_NOT_TRACK"}
    command = [sys.executable, "-c", code, EXAMPLES / example, "--help"]
    done = subprocess.run(command, env=env | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and "--model" in done.stdout, done.stderr[-2000:]
