"""Bounds on any agent's exploitability: exact where that can be, and otherwise what a real exploiter earns."""

from dataclasses import replace
from typing import Any

from agents.grading import exact, floors, match, strategies
from agents.grading.exploiters import fitted, trained
from agents.grading.exploiters.trial import Trial
from agents.loading.any_agent import load
from agents.results.intervals import mean_interval
from agents.results.report import BY_REGRETS, Bounds
from duel_core import Agent, Game, InputError
from duel_core.game import PERFECT
from duel_core.io import inputs
from duel_core.registry import make_game
from duel_core.view import VIEW_ENCODING

GAMES = 2000
QUICK_WORK = 30_000  # steps in the search against a mixture, for figures that are wanted often
FITTED, TRAINED = EXPLOITERS = ("fitted", "trained")
FEWEST_FITTED = 100  # with fewer `games`, nothing is fitted
MAX_EFFORT = 10_000  # more `games` add none
# Games for each of `games`: to fit, to train and to measure. Slow agents read views.
EFFORT, SLOW_EFFORT = (10, 100, 10), (1, 10, 1)
CONFIDENCE = 0.95  # a `low` is the higher of two, which err in about 2.5% and 0.5% of cases at most
NO_MEMORY = "this exploiter has no memory, and one that adapts within a game may earn far more"


def check_exploiter(exploiter: str, agent: Agent) -> str:
    if (exploiter := inputs.one_of(exploiter, EXPLOITERS, "exploiter")) == TRAINED and strategies.is_costly(agent):
        raise InputError(f"{agent.name} is costly, and training an exploiter takes many games: leave that option out")
    return exploiter


def is_spared(agent: Agent, games: int) -> bool:
    """Whether its match against `perfect` is all that it is asked to play for its bounds and its mistakes."""
    return games < FEWEST_FITTED or strategies.is_costly(agent)


def _ceiling(game: Game, agent: Agent) -> float:
    """What a responder earns that is told a mixture's member, with the most for any that has no exact grade."""
    gaps = [(exact.exploitability(game, member), weight) for member, weight in agent.members if weight]
    return game.largest_payoff - sum(weight * (game.largest_payoff - gap) for gap, weight in gaps if gap is not None)


def _from_perfect(duel: match.Match | None, most: float) -> Bounds:
    if duel is None:
        return Bounds(0.0, most, 1.0, "nothing is known, as it did not play perfect")
    if duel.regrets is None:
        return Bounds(mean_interval(-duel.results, most=most)[0], most, CONFIDENCE, "its results against perfect")
    return Bounds(mean_interval(duel.regrets, most=most)[0], most, CONFIDENCE, BY_REGRETS)


def _exploit(game: Game, agent: Agent, games: int, seed: int, exploiter: str, progress: bool) -> Trial:
    """The fresh games of the best exploiter that is found."""
    slow = agent.encoding == VIEW_ENCODING
    fitting, training, measuring = (min(games, MAX_EFFORT) * each for each in (SLOW_EFFORT if slow else EFFORT))
    trials = []
    if games >= FEWEST_FITTED and not game.why_unsolvable():
        trials.append(fitted.best(game, agent, fitting, seed, progress))
    if exploiter == TRAINED:
        trials.append(Trial(game, trained.train(game, agent, training, seed, progress), agent, fitting, seed, TRAINED))
    if not trials:
        return Trial(game, Agent(PERFECT), agent, games, seed, "measured")
    return Trial(game, max(trials, key=lambda trial: trial.mean).exploiter, agent, measuring, seed, "measured")


def sampled(
    game: Game, agent: Agent, duel: match.Match | None, games: int, seed: int, exploiter: str, *, graded: bool = True,
    doubted: bool = False, progress: bool = False,
) -> tuple[Bounds | None, Trial | None]:  # fmt: skip
    """The bounds of an agent that is not graded exactly, and the games of its exploiter if it met one.

    `duel` is its match against `perfect`, if it played one. Unless it is `graded`, only a trained exploiter is tried.
    If it is `doubted`, its games contradicted its answers, so those bound nothing.
    """
    if agent.policy is None and agent.name == PERFECT:
        return Bounds(0.0, 0.0, 1.0, "it plays the solution"), None
    if game.why_unsolvable() and exploiter != TRAINED:
        return None, None
    found, trial = _from_perfect(duel, game.largest_payoff), None
    if exploiter == TRAINED or (graded and not (is_spared(agent, games) if duel else strategies.is_costly(agent))):
        trial = _exploit(game, agent, games, seed, exploiter, progress)
        if trial.low >= found.low:
            method = f"what {trial.exploiter.name} earned in {trial.games:,} fresh games"
            found = Bounds(trial.low, found.high, CONFIDENCE, method)
    if found.confidence < 1:
        found = replace(found, method=f"{found.method} ({NO_MEMORY})")
    if graded and not doubted and (high := _ceiling(game, agent)) < found.high:
        method = f"below, {found.method}; above, a responder that is told the member"
        found = Bounds(min(found.low, high), high, found.confidence, method)
    return found, trial


def of(
    game: str | Game, agent: Any, *, seed: int = 0, games: int = GAMES, exploiter: str = FITTED, work: int = QUICK_WORK,
    **options: Any,
) -> Bounds:  # fmt: skip
    """Bound any agent's exploitability, without the matches against the rungs.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: Anything that `agents.load` takes.
        seed: The seed of an exploiter's games.
        games: Scales an exploiter's effort, as in `evaluate`.
        exploiter: `"fitted"` or `"trained"`, as in `evaluate`.
        work: The most steps of the search against a mixture.
        **options: Rule options, such as `floor="crowded"`.
    """
    game, games, seed = make_game(game, **options), match.even_count(games), inputs.whole_number(seed, "seed", 0)
    player, work = load(game, agent), inputs.whole_number(work, "work", 0)
    exploiter, duel = check_exploiter(exploiter, player), None
    if not game.why_ungradable():
        grader = game.grader()
        if not (strategies.why_not_exact(grader, player) or exact.why_not_searched(grader, player)):
            return exact.bounds(grader, player, work)
    elif not floors.why_not_exact(game, player) and (each := floors.bounds(game, player)):
        return each
    if not game.why_unsolvable():
        duel = match.play(game, (player, Agent(PERFECT)), games, seed, PERFECT, solution=game.solve())
    if (found := sampled(game, player, duel, games, seed, exploiter)[0]) is None:
        raise InputError(f"{game.why_unsolvable()}; only exploiter='trained' can bound an agent under these rules")
    return found
