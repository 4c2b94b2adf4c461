"""Exact grading: what follows from an agent's strategy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from agents.grading import beliefs
from agents.grading.strategies import (
    SMALLER,
    Referee,
    in_threads,
    is_ours,
    members_of,
    room,
    strategy_of,
    why_not_exact,
)
from agents.grading.watching import watcher
from agents.loading.any_agent import load
from agents.responses import Response
from agents.results.report import Bounds, Mistake
from agents.results.scores import Scale
from duel_core import Agent, Game, InputError
from duel_core.game import PERFECT
from duel_core.grader import Grader, Strategy
from duel_core.io import memory
from duel_core.io.cache import Arrays, cached
from duel_core.registry import make_game
from duel_core.solution import Solution

WORK = 100_000  # steps in a search over beliefs
MAX_SEARCH_BYTES = 2 << 30
SMALLEST_COST = 1e-6


@dataclass(frozen=True)
class Grade:
    exploitability: float | None
    scores: dict[str, float]  # against each rung
    mistakes: tuple[Mistake, ...]
    bounds: Bounds | None = None  # None for a mixture that is too large to search
    response: Agent | None = None  # to a mixture, whose mistakes are found by playing it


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


def is_searched(grader: Grader, agent: Agent) -> bool:
    """Whether it is a mixture that no one strategy stands for, so that a responder needs beliefs about its member."""
    return bool(agent.members) and not grader.blends


def why_not_searched(grader: Grader, agent: Agent) -> str | None:
    """What stops the search over beliefs about a mixture's member, or None."""
    if not is_searched(grader, agent):
        return None
    if grader.game.why_unsolvable() or not (solution := grader.game.solve()).stages:
        return "this game's solver cannot respond to a mixture"
    if beliefs.size(solution, len(members_of(agent))) > MAX_SEARCH_BYTES:
        return f"a search among so many members would pass the limit of {MAX_SEARCH_BYTES:,} bytes"
    return None


Ask = Callable[[Agent], Strategy]


def _search(game: Game, mixture: Agent, work: int, ask: Ask) -> tuple[beliefs.Search, Bounds]:
    solution, (members, weights) = game.solve(), zip(*members_of(mixture), strict=True)
    with memory.needed(beliefs.size(solution, len(members)), "responding to this mixture", SMALLER):
        search = beliefs.Search(solution, [ask(member) for member in members], weights)
    low, high = search.run(work)
    method = "a search over beliefs: below, its best responder so far; above, one that is then told the member"
    return search, Bounds.exactly(low) if low == high else Bounds(low, high, 1.0, method)


def bounds(grader: Grader, agent: Agent, work: int = WORK, ask: Ask | None = None) -> Bounds:
    """Those of an agent that `why_not_exact` and `why_not_searched` have passed. `ask` may be a referee's."""
    ask = ask or partial(strategy_of, grader)
    with room(grader, [agent]):
        if is_searched(grader, agent):
            return _search(grader.game, agent, work, ask)[1]
        return Bounds.exactly(grader.exploitability(ask(agent)))


def of_variants(game: Game, agent: Agent, names: Sequence[str], progress: bool = False) -> np.ndarray:
    """[variant, low or high]: bounds that differ only for a mixture, which is not searched."""
    variants, (members, weights) = game.solver().variants(), zip(*members_of(agent), strict=True)
    assert variants is not None

    def one(name: str) -> tuple[float, float]:
        grader = variants.grader(name)
        strategies = [strategy_of(grader, member, threaded=False) for member in members]
        low = high = float(np.dot(weights, [grader.exploitability(each) for each in strategies]))
        if agent.members:
            response = grader.pure(grader.respond(np.tensordot(weights, strategies, 1))[1])
            low = min(max(float(np.dot(weights, [grader.duel(response, each) for each in strategies])), 0.0), high)
        return low, high

    def compute() -> Arrays:
        return {
            "all": np.array(in_threads(one, names, f"Grading {agent.name} floor by floor", progress, is_ours(agent)))
        }

    return (cached(game, f"{agent.name} on {names}", compute) if agent.policy is None else compute())["all"]


def can_grade(game: Game) -> bool:
    """Whether any agent can have an exact `exploitability`."""
    return not game.why_ungradable() or game.solver().variants() is not None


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
    agent = load(game, agent)
    if not game.why_ungradable():
        unfit = why_not_exact(grader := game.grader(), agent) or why_not_searched(grader, agent)
        return None if unfit else bounds(grader, agent).exact
    if agent.members or not (variants := game.solver().variants()):
        return None
    if why_not_exact(variants.grader(variants.own[0]), agent):
        return None
    return float(of_variants(game, agent, variants.own)[:, 0].mean())


def _grade_mixture(grader: Grader, agent: Agent, rungs: Sequence[str], respond: bool, progress: bool) -> Grade:
    with room(grader, [agent]), Referee(grader, progress) as referee:
        search, found = None, None
        if not why_not_searched(grader, agent):
            search, found = _search(grader.game, agent, WORK, referee.strategy)
        scores = {rung: referee.score(agent, Agent(rung)) for rung in rungs}
        response = watcher(search).agent("its best response") if search and respond else None
    return Grade(found.exact if found else None, scores, (), found, response)


def grade(
    grader: Grader, agent: Agent, mistakes: int, progress: bool = False, rungs: Sequence[str] | None = None
) -> Grade:
    """All that is exact about an agent that `why_not_exact` has passed."""
    game = grader.game
    rungs, mistakes = game.playable_rungs() if rungs is None else rungs, 0 if game.why_unsolvable() else mistakes
    if is_searched(grader, agent):
        return _grade_mixture(grader, agent, rungs, mistakes > 0, progress)

    def against(rung: str | None) -> Any:
        """The score against a rung or, for None, what the best response earns and finds."""
        if rung is not None:
            return Scale.of(game).score(grader.duel(strategy, grader.rung(rung)))
        if not mistakes:
            return grader.exploitability(strategy), ()
        earned, response = grader.respond(strategy)
        return earned, tuple(costliest_mistakes(game.solve(), strategy, response, mistakes))

    with room(grader, [agent]):
        strategy, rivals = strategy_of(grader, agent, progress), (None, *rungs)
        (earned, worst), *scores = in_threads(against, rivals, "Grading exactly", progress, threaded=True)
    return Grade(earned, dict(zip(rungs, scores, strict=True)), worst, Bounds.exactly(earned))


def costliest_mistakes(solution: Solution, strategy: Strategy, response: np.ndarray, count: int) -> list[Mistake]:
    """The decisions that give most away to the strategy's best response: cost times frequency."""
    visits, costs = solution.faults(strategy, solution.pure(response))
    faulty = np.flatnonzero((costs > SMALLEST_COST) & (visits > 0))
    weights = visits[faulty] * costs[faulty]
    heavy = weights >= (np.partition(weights, -count)[-count] if count < len(weights) else 0)
    worst = faulty[heavy][np.argsort(-weights[heavy], kind="stable")[:count]]
    return [mistake(solution, at, solution.mix(strategy, at), costs[at], visits[at]) for at in worst.tolist()]


def mistake(solution: Solution, decision: int, played: np.ndarray, cost: float, frequency: float) -> Mistake:
    """`played` has the probability of each action."""
    game, encoding = solution.game, solution.encoding.name

    def named(mix: np.ndarray) -> dict[str, float]:
        likeliest = np.argsort(-mix, kind="stable").tolist()
        return {game.action_name(action, encoding): float(mix[action]) for action in likeliest if mix[action] >= 0.005}

    view, seat = solution.view(decision), int(solution.states(np.array([decision]))[1][0])
    best = named(solution.mix(solution.rung(PERFECT), decision))
    return Mistake(view.to_dict(), game.text(view), seat, named(played), best, float(cost), float(frequency))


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
    grader.locate(grader.observe(grader.probes(1))[0])  # a grader that cannot locate refuses before the long work
    target = load(game, agent)
    if reason := why_not_exact(grader, target) or why_not_searched(grader, target):
        raise InputError(f"{target.name} has no exact best response, as {reason}")
    name = f"best response to {target.name}"
    ask = partial(strategy_of, grader, progress=progress)
    with room(grader, [target]):
        if not is_searched(grader, target):
            return Response(game, grader.respond(ask(target))[1]).agent(name)
        return watcher(_search(game, target, WORK, ask)[0]).agent(name)
