"""Bounds from sampled games, for an agent that can only be watched: what `perfect` or an exploiter earns from it."""

from dataclasses import dataclass, replace

from agents.grading import match, strategies
from agents.grading.exploiters import fitted, trained
from agents.grading.exploiters.trial import Trial
from agents.reports.intervals import mean_interval
from agents.reports.results import BY_REGRETS, Bounds
from duel_core import Agent, Game, InputError
from duel_core.game import PERFECT
from duel_core.io import inputs
from duel_core.view import VIEW_ENCODING

GAMES = 2000
FITTED = "fitted"
TRAINED = "trained"
EXPLOITERS = (FITTED, TRAINED)
FEWEST_FITTED = 100  # with fewer `games`, nothing is fitted
MAX_EFFORT = 10_000  # more `games` add none
EFFORT = (10, 100, 10)  # games for each of `games`: to fit, to train and to measure
SLOW_EFFORT = (1, 10, 1)  # likewise, for an agent that reads views
CONFIDENCE = 0.95  # a `low` is the higher of two, which err in about 2.5% and 0.5% of cases at most
NO_MEMORY = "this exploiter has no memory, and one that adapts within a game may earn far more"


@dataclass(frozen=True)
class Sampling:
    """How an exploiter is sought. The fields are arguments of `agents.evaluate`."""

    games: int = GAMES
    seed: int = 0
    exploiter: str = FITTED
    exact: bool = True  # with False, no exploiter is fitted unless one is trained too
    progress: bool = False


def check_exploiter(exploiter: str, agents: list[Agent]) -> str:
    """The name of an exploiter, as one of `EXPLOITERS`. Raises `InputError` if it cannot meet all of these agents."""
    exploiter = inputs.one_of(exploiter, EXPLOITERS, "exploiter")
    for agent in agents:
        if exploiter == TRAINED and strategies.is_costly(agent):
            cost = "training an exploiter takes many games"
            raise InputError(f"{agent.name} is costly, and {cost}: leave that option out")
    return exploiter


def is_spared(agent: Agent, games: int) -> bool:
    """Whether an agent's match against `perfect` is all that it is asked to play for its bounds and its mistakes."""
    return games < FEWEST_FITTED or strategies.is_costly(agent)


def _bounds_by_perfect(against_perfect: match.Match | None, most: float) -> Bounds:
    """The bounds that follow from an agent's match against `perfect`, in a game whose largest payoff is `most`."""
    if against_perfect is None:
        return Bounds(0.0, most, 1.0, "nothing is known, as it did not play perfect")
    if against_perfect.regrets is None:
        low, _ = mean_interval(-against_perfect.results, most=most)
        return Bounds(low, most, CONFIDENCE, "its results against perfect")
    low, _ = mean_interval(against_perfect.regrets, most=most)
    return Bounds(low, most, CONFIDENCE, BY_REGRETS)


def _meets_exploiter(agent: Agent, sampling: Sampling, played_perfect: bool) -> bool:
    """Whether an agent is to play more games, against an exploiter."""
    if sampling.exploiter == TRAINED:
        return True
    if not sampling.exact or strategies.is_costly(agent):
        return False
    return sampling.games >= FEWEST_FITTED or not played_perfect


def _exploit(game: Game, agent: Agent, sampling: Sampling) -> Trial:
    """Seek the best exploiter of an agent, and return its trial in fresh games."""
    effort = SLOW_EFFORT if agent.encoding == VIEW_ENCODING else EFFORT
    fitting, training, measuring = (min(sampling.games, MAX_EFFORT) * factor for factor in effort)
    seed = sampling.seed
    trials = []
    if sampling.games >= FEWEST_FITTED and not game.why_unsolvable():
        trials.append(fitted.best(game, agent, fitting, seed, sampling.progress))
    if sampling.exploiter == TRAINED:
        exploiter = trained.train(game, agent, training, seed, sampling.progress)
        trials.append(Trial(game, exploiter, agent, fitting, seed, TRAINED))
    if not trials:
        return Trial(game, Agent(PERFECT), agent, sampling.games, seed, "measured")
    best = max(trials, key=lambda trial: trial.mean)
    return Trial(game, best.exploiter, agent, measuring, seed, "measured")


def bounds(
    game: Game, agent: Agent, against_perfect: match.Match | None, sampling: Sampling
) -> tuple[Bounds, Trial | None]:
    """Sampled bounds on an agent's exploitability, and the trial of its exploiter if it met one."""
    best = _bounds_by_perfect(against_perfect, game.largest_payoff)
    trial = None
    if _meets_exploiter(agent, sampling, against_perfect is not None):
        trial = _exploit(game, agent, sampling)
        if trial.low >= best.low:
            method = f"what {trial.exploiter.name} earned in {trial.games:,} fresh games"
            best = Bounds(trial.low, best.high, CONFIDENCE, method)
    if best.confidence < 1:
        best = replace(best, method=f"{best.method} ({NO_MEMORY})")
    return best, trial
