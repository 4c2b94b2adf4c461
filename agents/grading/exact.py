"""Exact answers to single questions: a game's solution, and an agent's exploitability or best response."""

from functools import partial
from typing import Any

from agents.grading import beliefs
from agents.grading.grade import WORK, choose, grade
from agents.grading.strategies import enough_memory, strategy_of
from agents.grading.watching import watcher
from agents.loading.any_agent import load
from agents.responses import Response
from duel_core import Agent, Game, InputError
from duel_core.registry import make_game
from duel_core.solution import Solution


def solve(game: str | Game, /, *, reward: str = "outcome", **options: Any) -> Solution:
    """Solve a game, or read its solution from the cache.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        reward: `"outcome"`, or in Sorts `"margin"`.
        **options: Rule options, such as `floor="crowded"`.

    Returns:
        The game under perfect play: its `value`, and each move's value in any `position(view)`.

    Raises:
        InputError: The game is too large to solve.
    """
    return make_game(game, **options).solve(reward)


def exploitability(game: str | Game, agent: Any, **options: Any) -> float | None:
    """What a best response earns against an agent, averaged over both seats. It plays no games.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: Anything that `agents.load` takes.
        **options: Rule options, such as `floor="crowded"`.

    Returns:
        The exact figure, or None for an agent that cannot be graded exactly. On more drawn floors than can be solved,
        it is the mean over a fixed sample of them.
    """
    game = make_game(game, **options)
    return grade(game, load(game, agent), or_bounds=False).exploitability


def best_response(game: str | Game, agent: Any, /, *, progress: bool = True, **options: Any) -> Agent:
    """The agent that earns most against another. On average it earns the other's exploitability.

    Against a mixture in one of the duels, it has memory, and is the best that a search of limited work finds.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: Anything that `agents.load` takes, and that can be graded exactly.
        progress: Whether to show progress.
        **options: Rule options, such as `floor="crowded"`.
    """
    game = make_game(game, **options)
    grader = game.grader()
    observations, _ = grader.observe(grader.probes(1))
    grader.locate(observations)  # a grader that cannot locate refuses now, before the long work
    target = load(game, agent)
    chosen = choose(game, target)
    if chosen.why_not_exact:
        raise InputError(f"{target.name} has no exact best response, as {chosen.why_not_exact}")
    name = f"best response to {target.name}"
    ask = partial(strategy_of, grader, progress=progress)
    with enough_memory(grader, [target]):
        if chosen.method == "exact":
            _, actions = grader.respond(ask(target))
            return Response(game, actions).agent(name)
        search = beliefs.search_against(game.solve(), target, ask)
        search.run(WORK)
        return watcher(search).agent(name)
