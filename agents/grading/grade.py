"""The one place that chooses how an agent is graded.

- `exact`: the agent is asked about every decision, and a best response is computed.
- `searched`: likewise for a mixture's members, and the responder searches over its beliefs about which it faces.
- `split`: the game is too large, but a sample of its variants is graded one by one.
- `sampled`: the agent can only be watched, so `with_sampled_bounds` plays it against an exploiter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from agents.grading import beliefs, match, sampled, splits
from agents.grading.exploiters.trial import Trial
from agents.grading.mistakes import costliest_mistakes
from agents.grading.referee import Referee
from agents.grading.sampled import Sampling
from agents.grading.strategies import enough_memory, in_threads, is_perfect, members_of, strategy_of, why_not_enumerable
from agents.grading.watching import watcher
from agents.reports.results import TURNED_OFF, Bounds, Grading, Mistake
from agents.reports.scores import Scale
from duel_core import Agent, Game
from duel_core.grader import OWN

WORK = 100_000  # steps in a search over beliefs
MAX_SEARCH_BYTES = 2 << 30
MIXTURE_GAMES = 10_000  # against its best response, in which a mixture's mistakes are counted
CONTRADICTED = "its games contradict the answers that it gave when graded"
TOO_MANY_BELIEFS = "the beliefs about its member are too many to search"


@dataclass(frozen=True)
class Grade:
    """How an agent is graded, and what has been found."""

    method: Grading
    why_not_exact: str | None = None  # why it has no exact exploitability
    has_exact_scores: bool = False  # whether a `Referee` can score it
    bounds: Bounds | None = None  # on its exploitability; a sampled grade has none until games are played
    scores: dict[str, float] = field(default_factory=dict)  # exact ones, by the rung's name
    mistakes: tuple[Mistake, ...] = ()

    @property
    def exploitability(self) -> float | None:
        """The exact figure, or None."""
        return self.bounds.exact if self.bounds and not self.why_not_exact else None


DOUBTED = Grade("sampled", CONTRADICTED)  # replaces the grade of an agent whose games belie its exact scores


def can_grade(game: Game) -> bool:
    """Whether any agent can have an exact exploitability in this game."""
    return not game.why_ungradable() or bool(game.solver().splits())


def choose(game: Game, agent: Agent) -> Grade:
    """The grade that `grade` begins with: the method and its reason, with no figures. It asks the agent very little."""
    if too_large := game.why_ungradable():
        solver = game.solver()
        variants = solver.splits().get(OWN)
        if not variants:
            return Grade("sampled", too_large)
        if reason := why_not_enumerable(solver.variant_grader(variants[0]), agent):
            return Grade("sampled", reason)
        if agent.members:
            condition = f"the {solver.variants_option} are few enough to solve"
            return Grade("split", f"a mixture is searched only where {condition}")
        return Grade("split")

    grader = game.grader()
    if reason := why_not_enumerable(grader, agent):
        return Grade("sampled", reason)
    if not agent.members or grader.blends:
        return Grade("exact", has_exact_scores=True)
    if game.why_unsolvable() or not game.solve().stages:
        return Grade("sampled", "this game's solver cannot respond to a mixture", has_exact_scores=True)
    if beliefs.search_bytes(game.solve(), len(members_of(agent))) > MAX_SEARCH_BYTES:
        reason = f"a search among so many members would pass the limit of {MAX_SEARCH_BYTES:,} bytes"
        return Grade("sampled", reason, has_exact_scores=True)
    return Grade("searched", has_exact_scores=True)


def grade(
    game: Game,
    agent: Agent,
    *,
    exact: bool = True,
    or_bounds: bool = True,
    rungs: Sequence[str] = (),
    mistakes: int = 0,
    seed: int = 0,
    work: int | None = None,
    referee: Referee | None = None,
    progress: bool = False,
) -> Grade:
    """Choose how to grade an agent, and find all that follows from its answers.

    Args:
        game: The game, for which the agent has been loaded.
        agent: The agent.
        exact: With False, the method is `sampled` and nothing is computed.
        or_bounds: With False, nothing is computed where it is known beforehand that the figure will not be exact.
        rungs: The names of the rungs against which to give exact scores.
        mistakes: How many of its costliest mistakes to list.
        seed: The seed of the games in which a mixture's mistakes are counted.
        work: The most steps of a search. By default, `WORK`.
        referee: One that is to keep the agent's strategy, for later scores.
        progress: Whether to show progress.
    """
    if not exact:
        return Grade("sampled", TURNED_OFF)
    chosen = choose(game, agent)
    if chosen.why_not_exact and not or_bounds:
        return chosen
    if chosen.method == "split":
        bounds = splits.bounds(game, agent, progress)
        return replace(chosen, bounds=bounds, why_not_exact=chosen.why_not_exact if bounds.exact is None else None)
    if not chosen.has_exact_scores:
        return chosen
    if chosen.method == "exact":
        return _grade_exactly(game, agent, rungs, mistakes, referee, progress)

    with enough_memory(game.grader(), [agent]), Referee(game, progress) as own_referee:
        needed_again = referee is not None or bool(rungs)  # otherwise the members' strategies need not wait on disk
        referee = referee or own_referee
        if chosen.method == "searched":
            ask = referee.strategy if needed_again else partial(strategy_of, game.grader(), progress=progress)
            search = beliefs.search_against(game.solve(), agent, ask)
            chosen = _grade_by_search(search, agent, WORK if work is None else work, mistakes, seed)
        return replace(chosen, scores={rung: referee.score(agent, Agent(rung)) for rung in rungs})


def _grade_exactly(
    game: Game, agent: Agent, rungs: Sequence[str], mistakes: int, referee: Referee | None, progress: bool
) -> Grade:
    """The grade of an agent that plays one strategy. Mistakes are listed only in a game that can be solved."""
    grader = game.grader()

    def respond() -> tuple[float, tuple[Mistake, ...]]:
        earned, response = grader.respond(prepared)
        if not mistakes or game.why_unsolvable():
            return earned, ()
        return earned, costliest_mistakes(game.solve(), strategy, response, mistakes)

    def score(rung: str) -> float:
        return Scale.of(game).score(grader.duel(prepared, grader.rung(rung)))

    with enough_memory(grader, [agent]):
        strategy = referee.strategy(agent) if referee else strategy_of(grader, agent, progress)
        prepared = grader.prepare(strategy)
        tasks: list[Any] = [respond, *(partial(score, rung) for rung in rungs)]
        (earned, costliest), *scores = in_threads(lambda task: task(), tasks, "Grading exactly", progress, True)
    by_rung = dict(zip(rungs, scores, strict=True))
    return Grade("exact", has_exact_scores=True, bounds=Bounds.exactly(earned), scores=by_rung, mistakes=costliest)


def _grade_by_search(search: beliefs.Search, mixture: Agent, work: int, mistakes: int, seed: int) -> Grade:
    """Run a search against a mixture, and count the mixture's mistakes in games against the response that it finds."""
    low, high = search.run(work)
    costliest: tuple[Mistake, ...] = ()
    if mistakes:
        response = watcher(search).agent("its best response")
        costliest = Trial(search.solution.game, response, mixture, MIXTURE_GAMES, seed, "mistakes").mistakes(mistakes)
    if low == high:
        return Grade("searched", None, True, Bounds.exactly(low, "searched"), mistakes=costliest)
    method = "a search over beliefs: below, its best responder so far; above, one that is then told the member"
    return Grade("searched", TOO_MANY_BELIEFS, True, Bounds(low, high, 1.0, method, "searched"), mistakes=costliest)


def with_sampled_bounds(
    graded: Grade, game: Game, agent: Agent, against_perfect: match.Match | None, sampling: Sampling, mistakes: int = 0
) -> Grade:
    """Complete a sampled grade from the agent's match against `perfect`, if any, and its games against an exploiter.

    Any other grade is returned as it is. So is one under rules too large to solve, unless an exploiter is trained.
    """
    if graded.method != "sampled":
        return graded
    if is_perfect(agent):
        return replace(graded, bounds=Bounds(0.0, 0.0, 1.0, "it plays the solution", "exact"))
    if game.why_unsolvable() and sampling.exploiter != sampled.TRAINED:
        return graded
    bounds, trial = sampled.bounds(game, agent, against_perfect, sampling)
    if sampling.exact and graded.why_not_exact != CONTRADICTED:
        high = _if_told_the_member(game, agent)
        if high < bounds.high:
            method = f"below, {bounds.method}; above, a responder that is told the member"
            bounds = Bounds(min(bounds.low, high), high, bounds.confidence, method)
    return replace(graded, bounds=bounds, mistakes=trial.mistakes(mistakes) if trial else graded.mistakes)


def _if_told_the_member(game: Game, agent: Agent) -> float:
    """The most that a responder earns if it is told a mixture's member. One with no exact grade may lose everything."""
    saved = 0.0
    for member, weight in agent.members:
        exploitability = grade(game, member).exploitability if weight else None
        if exploitability is not None:
            saved += weight * (game.largest_payoff - exploitability)
    return game.largest_payoff - saved
