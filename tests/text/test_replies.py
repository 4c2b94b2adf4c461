"""Finding the move in a reply."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from duel_core.display.replies import read_move
from mainspring_env import Mainspring
from sorts_env import Sorts

SORTS, MAINSPRING = GAMES = Sorts(), Mainspring()
KEPT = Path(__file__).parents[1] / "data" / "model_replies.jsonl"

ANSWERS = [
    "@",
    "[@]",
    "[ @ ]\r\n",
    "**@**",
    "**[@]**",
    "`@`",
    "```\n@\n```",
    r"\boxed{@}",
    r"$\boxed{\text{@}}$",
    "\\[\n\\boxed{[@]}\n\\]",
    "<answer>@</answer>",
    "<answer>\n[@]\n</answer>",
    "<answer>\\boxed{@}</answer>",
    "Answer: @",
    "Action: <@>",
    'Move: "@".',
    "**Final answer:** @",
    "The final answer is @.",
    "Final Answer:\n\n[@]",
    "My final flip is forced by the first.\n\n[@]",
    "My move is [@].",
    "[@] is safe, so I play [@]!",
    '{"move": "@"}',
    '{"move": "@", "reasoning": "[#] would help the rival"}',
    'The final answer is:\n\n```json\n{\n  "worst": {"move": "#"},\n  "move": "[@]"\n}\n```',
    "[@]<|im_end|>",
    "<|channel|>analysis<|message|>Not [#]<|end|><|start|>assistant<|channel|>final<|message|>[@]<|return|>",
]
REASONS = [
    "",
    "Let me think about 2 or 3 things first.\n\n",
    "<think>Answer: [#]. No, wait.</think>",
    "It could be \\boxed{#}</think>",
    "1. Look at the board.\n2. [#] is tempting, but it gives too much away.\n\n",
    'I might answer {"move": "#"}. That loses, though.\n',
]
NO_ANSWERS = [
    "[#] or [@]",
    "[#], [@]",
    "[#] beats [@].",
    "I flip [@], hoping to match [#].",
    "My move is #. No, [@]",
    "Move: # or @",
    "- #\n- @",
    "\\boxed{#} \\boxed{@}",
    "\\boxed{# or @}",
    "[@]\nGood luck!",
    "[#] is tempting, but it gives away the",
    "My rival has just played **#**, leaving",
    "Should I play [@]?",
    "<think>The answer is [#]",
    "<think>The answer is [#]</think>",
    "The answer is [#]\n</think>\n",
    "<|channel|>analysis<|message|>Suppose the rival is greedy. I flip [#]",
    "[#] is tempting.\nMove: 16",
    "[#] is tempting. But my choice is [99]",
    '[#] is tempting.\n```json\n{"move": "pass"}\n```',
    '{"reasoning": "[#]"}',
    '{"reasoning": "The worst is [#]',
    "[#] is tempting.\n[@",
    "Here is how I see it:\n1.",
]


def written(form, game, move, other):
    return form.replace("@", game.action_name(move)).replace("#", game.action_name(other))


@pytest.mark.parametrize("answer", ANSWERS)
def test_each_form_is_read_after_each_kind_of_reasoning(answer):
    for game, reason in product(GAMES, REASONS):
        assert read_move(game, written(reason + answer, game, 12, 3)) == 12, reason


@pytest.mark.parametrize("form", NO_ANSWERS)
def test_a_move_is_never_taken_from_the_reasoning(form):
    for game, reason in product(GAMES, REASONS):
        assert read_move(game, written(reason + form, game, 12, 3)) is None, reason


@given(st.sampled_from(GAMES), st.text(), st.sampled_from([a for a in ANSWERS if '"move"' not in a]), st.data())
def test_whatever_was_thought_any_move_is_read_in_any_case(game, thought, answer, data):
    move, other = (data.draw(st.integers(0, game.encoding().actions - 1)) for _ in range(2))
    case = data.draw(st.sampled_from([str, str.upper, str.title]))
    assert read_move(game, thought + case(written(f"[#]</think>{answer}", game, move, other))) == move


@pytest.mark.parametrize(
    ("game", "reply", "move"),
    [
        (SORTS, "7.", "7"),
        (SORTS, '{"move": 7}', "7"),
        (SORTS, "The turned sort is [a], so I need [7]", "7"),
        (SORTS, "Place 3 is not dark, so [7]", "7"),
        (SORTS, "The best move is flip place 7.", "7"),
        (SORTS, "[It is safe.\nMove: 7]", "7"),
        (SORTS, "\ufeff\uff3b\uff17\uff3d", "7"),
        (SORTS, "My stick holds 7", None),
        (SORTS, "Answer: 1.5", None),
        (SORTS, "[-1]", None),
        (SORTS, "[3, 7]", None),
        (SORTS, '{"move": [3, 7]}', None),
        (SORTS, "", None),
        (MAINSPRING, "[RRU]", "right right up"),
        (MAINSPRING, "[right] [right] [up]", "right right up"),
        (MAINSPRING, '{"move": ["right", "right", "up"]}', "right right up"),
        (MAINSPRING, "\\boxed{\\text{right}, \\text{right}, \\text{up}}", "right right up"),
        (MAINSPRING, "My move: Right → Right -> Up", "right right up"),
        (MAINSPRING, "Move: right right up up", None),
        (MAINSPRING, "[right right]", None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_replies(game, reply, move):
    assert read_move(game, reply) == (move and game.parse_move(move))


@pytest.mark.parametrize("game", GAMES, ids=repr)
def test_a_prompt_that_is_echoed_gives_no_move(game):
    prompt = game.prompt(game.random_position(np.random.default_rng(0)) | {"mover": 0}, 0)
    assert read_move(game, prompt) is None and read_move(game, prompt.rpartition("\n")[0]) is None


@given(st.sampled_from(GAMES), st.text() | st.lists(st.sampled_from([*ANSWERS, *REASONS, *"[]{}*7u\n"])).map("".join))
def test_no_reply_raises(game, reply):
    assert read_move(game, reply.replace("@", "1")) in (None, *range(game.encoding().actions))


def test_the_replies_of_a_real_model():
    """SmolLM2-135M-Instruct wrote the replies. The expected moves are model-labelled, by the documented rules."""
    kept = [json.loads(line) for line in KEPT.read_text().splitlines()]
    games = {"sorts": Sorts([1, 2, 3]), "sorts-small": Sorts([1, 2, 3, 4, 5])}
    for line in kept:
        game = games[line["game"]]
        assert read_move(game, line["reply"]) == (line["move"] and game.parse_move(line["move"])), line["reply"]
    assert {line["move"] is None for line in kept} == {True, False}
