"""One agent against the rungs, and everyone against everyone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from agents.grading import match, nash, splits
from agents.grading.exploiters.trial import MoveLog
from agents.grading.grade import DOUBTED, Grade, grade, with_sampled_bounds
from agents.grading.progress import tracked
from agents.grading.referee import Referee
from agents.grading.sampled import FITTED, GAMES, Sampling, check_exploiter, is_spared
from agents.grading.strategies import is_perfect
from agents.loading.any_agent import load
from agents.reports.intervals import mean_interval
from agents.reports.ladder import Ladder, LadderRow
from agents.reports.results import Estimate, Manner, Report, Result
from agents.reports.scores import Scale
from duel_core import Agent, Game, InputError
from duel_core.engine.replay import Replay
from duel_core.game import PERFECT
from duel_core.io import inputs
from duel_core.registry import make_game, name_of

MISTAKES = 3

Pair = tuple[int, int]  # two players' places in a ladder


def playable_rungs(game: Game, chosen: Sequence[str] | str | None = None) -> list[Agent]:
    """The chosen rungs, weakest first. By default that is all, without `perfect` if the game is too large to solve."""
    if chosen is None:
        return [Agent(name) for name in game.playable_rungs()]
    names = {inputs.one_of(name, game.rungs, f"{game.name} rung") for name in inputs.items(chosen, "rungs")}
    if not names:
        raise InputError(f"rungs must name at least one of: {', '.join(game.rungs)}")
    return [load(game, name) for name in game.rungs if name in names]


def _why_no_perfect(game: Game) -> str | None:
    """Why a game that has the rung `perfect` cannot field it, or None."""
    return game.why_unsolvable() if PERFECT in game.rungs else None


def _loss_to_perfect(game: Game, against_perfect: match.Match | None) -> Estimate | None:
    """Estimate the loss to `perfect` from a match's regrets, if they were counted.

    Regrets add up, in expectation, to that loss, and good play has few of them to add noise.
    """
    if against_perfect is None or against_perfect.regrets is None:
        return None
    low, high = mean_interval(against_perfect.regrets, most=game.largest_payoff)
    value = min(float(against_perfect.regrets.mean()), game.largest_payoff)
    return Estimate(value, (min(low, value), high))


def _manner(agent: Agent) -> Manner:
    """How an agent chooses its moves, in a report's word."""
    if agent.is_rung:
        return "scripted"
    if agent.greedy:
        return "greedy"
    return "deterministic" if agent.deterministic else "sampled"


def evaluate(
    game: str | Game,
    agent: Any,
    /,
    games: int = GAMES,
    seed: int = 0,
    *,
    greedy: bool | None = None,
    exact: bool = True,
    mistakes: int = MISTAKES,
    batch_size: int = match.BATCH,
    progress: bool = True,
    rungs: Sequence[str] | str | None = None,
    exploiter: str = FITTED,
    **options: Any,
) -> Report:
    """Play an agent against each rung, and compute its exploitability and its costliest mistakes.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: Anything that `agents.load` takes.
        games: The games against each rung, half of them in each seat.
        seed: The seed of the deals and of every sampled choice.
        greedy: Whether it plays its likeliest action, or samples. By default it does as its file asks, or else samples.
        exact: With False it only plays the matches, with no exact grading and no fitted exploiter.
        mistakes: How many of its costliest mistakes to list.
        batch_size: How many games are played at once. It changes no result.
        progress: Whether to show progress.
        rungs: The names of the rungs to play. By default, all.
        exploiter: What bounds an agent that cannot be graded exactly. `"fitted"` responds to a model of its moves;
            `"trained"` also trains a network against it, and needs no solution.
        **options: Rule options, such as `floor="crowded"`. If `game` is a name, `floors` is by default the agent's own.
    """
    asked = game
    game = make_game(asked, **options)
    games = match.even_count(games)
    seed = inputs.whole_number(seed, "seed", 0)
    batch_size = inputs.whole_number(batch_size, "batch_size", 1)
    mistakes = inputs.whole_number(mistakes, "mistakes", 0)
    player = load(game, agent, greedy=greedy)
    game = splits.on_own_variants(game, asked, options, [player])
    rivals = playable_rungs(game, rungs)
    sampling = Sampling(games, seed, check_exploiter(exploiter, [player]), exact, progress)
    names = [rival.name for rival in rivals]
    graded = grade(game, player, exact=exact, rungs=names, mistakes=mistakes, seed=seed, progress=progress)

    results = []
    replays: dict[str, Replay] = {}
    against_perfect = None
    for rung in tracked(rivals, "Playing the rungs", progress):
        counts_regrets = is_perfect(rung) and exact and not graded.has_exact_scores
        solution = game.solve() if counts_regrets else None
        log = MoveLog(solution, games, 0, solution.regrets) if solution and is_spared(player, games) else None
        played = match.play(
            game, (player, rung), games, seed, rung.name, batch_size=batch_size, solution=solution, watch=log
        )
        results.append(Result.of(played, Scale.of(game), rung.name, graded.scores.get(rung.name)))
        replays |= played.replays
        if is_perfect(rung):
            against_perfect = played
        if log:
            graded = replace(graded, mistakes=log.mistakes(mistakes, noisy=False))
    if any(result.contradicts_exact for result in results):  # as a policy with undeclared memory would
        graded = DOUBTED
        results = [replace(result, exact=None) for result in results]
    graded = with_sampled_bounds(graded, game, player, against_perfect, sampling, mistakes)

    by_split = None
    if graded.exploitability is not None:
        by_split = splits.training_and_held_out(game, player, graded.exploitability, progress)
    return Report(
        game=name_of(game),
        version=game.version,
        options=game.options,
        agent=player.name,
        play=_manner(player),
        verified=player.verified,
        seed=seed,
        games=games,
        rungs=tuple(results),
        illegal_moves=sum(result.illegal_moves for result in results),
        unreadable_moves=sum(result.unreadable_moves for result in results),
        highest_beaten=next((result.name for result in reversed(results) if result.beaten), None),
        exploitability=graded.exploitability,
        loss_to_perfect=_loss_to_perfect(game, against_perfect),
        mistakes=graded.mistakes,
        not_exact=graded.why_not_exact,
        replays=replays,
        bounds=graded.bounds,
        floors=by_split,
        no_perfect=_why_no_perfect(game),
    )


def ladder(
    game: str | Game,
    /,
    *agents: Any,
    games: int = GAMES,
    seed: int = 0,
    greedy: bool | None = None,
    exact: bool = True,
    progress: bool = True,
    rungs: Sequence[str] | str | None = None,
    exploiter: str = FITTED,
    **options: Any,
) -> Ladder:
    """Play every two of the rungs and some agents against each other, and grade each.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        *agents: Each is anything that `agents.load` takes.
        games: The games of each pair, half of them in each seat.
        seed: The seed of the deals and of every sampled choice.
        greedy: Whether the agents play their likeliest actions, or sample. By default each does as its file asks.
        exact: With False it only plays the matches, with no exact grading and no fitted exploiter.
        progress: Whether to show progress.
        rungs: The names of the rungs that take part. By default, all.
        exploiter: `"fitted"` or `"trained"`, as in `evaluate`.
        **options: Rule options, such as `floor="crowded"`.
    """
    asked = game
    game = make_game(asked, **options)
    games = match.even_count(games)
    seed = inputs.whole_number(seed, "seed", 0)
    guests = [load(game, agent, greedy=greedy) for agent in agents]
    game = splits.on_own_variants(game, asked, options, guests)
    if rungs is not None:
        rungs = [*inputs.items(rungs, "rungs"), *(guest.name for guest in guests if guest.is_rung)]
    scripted = playable_rungs(game, rungs)
    players = scripted + [guest for guest in guests if not guest.is_rung]
    if len(players) < 2:
        raise InputError("a ladder needs two players: name another rung or agent")
    sampling = Sampling(games, seed, check_exploiter(exploiter, players), exact, progress)

    grades, scores = _grade_players(game, players, exact, progress)
    results, against_perfect = _play_pairs(game, players, grades, scores, sampling)
    doubted = _doubted(results, len(scripted))
    for pair, result in results.items():
        if doubted.intersection(pair):
            results[pair] = replace(result, exact=None)

    places = range(len(players))
    table = [tuple(results.get((own, rival)) for rival in places) for own in places]
    scale = Scale.of(game)
    payoffs = np.array([[scale.payoff(result.best) if result else 0 for result in row] for row in table])
    weights = nash.weights(payoffs / scale.most)
    rows = []
    for own, player in enumerate(players):
        graded = DOUBTED if own in doubted else grades[own]
        graded = with_sampled_bounds(graded, game, player, against_perfect.get(own), sampling)
        row = LadderRow(
            name=player.name,
            play=_manner(player),
            verified=player.verified,
            mean_score=fmean(result.best for result in table[own] if result),
            exploitability=graded.exploitability,
            loss_to_perfect=_loss_to_perfect(game, against_perfect.get(own)),
            results=table[own],
            bounds=graded.bounds,
            nash=weights[own],
        )
        rows.append(row)
    return Ladder(name_of(game), game.version, game.options, seed, games, tuple(rows), _why_no_perfect(game))


def _grade_players(
    game: Game, players: Sequence[Agent], exact: bool, progress: bool
) -> tuple[list[Grade], dict[Pair, float]]:
    """Each player's grade, and the exact score of each pair that has one, both ways round."""
    scores = {}
    with Referee(game) as referee:
        grades = [
            grade(game, player, exact=exact, referee=referee)
            for player in tracked(players, "Grading each agent", progress and exact)
        ]
        scored = [place for place, graded in enumerate(grades) if graded.has_exact_scores]
        for rival, own in tracked(list(combinations(scored, 2)), "Scoring every pair exactly", progress):
            scores[own, rival] = referee.score(players[own], players[rival])
            scores[rival, own] = Scale.of(game).flip(scores[own, rival])
    return grades, scores


def _play_pairs(
    game: Game, players: Sequence[Agent], grades: Sequence[Grade], scores: Mapping[Pair, float], sampling: Sampling
) -> tuple[dict[Pair, Result], dict[int, match.Match]]:
    """Play every pair. Returns the results both ways round, and each player's match against `perfect`."""
    results = {}
    against_perfect = {}
    scale = Scale.of(game)
    for rival, own in tracked(list(combinations(range(len(players)), 2)), "Playing every pair", sampling.progress):
        counts_regrets = is_perfect(players[rival]) and sampling.exact and not grades[own].has_exact_scores
        solution = game.solve() if counts_regrets else None
        sides = players[own], players[rival]
        played = match.play(game, sides, sampling.games, sampling.seed, f"{own} v {rival}", solution=solution)
        results[own, rival] = Result.of(played, scale, players[rival].name, scores.get((own, rival)))
        results[rival, own] = Result.of(played, scale, players[own].name, scores.get((rival, own)), side=1)
        if is_perfect(players[rival]):
            against_perfect[own] = played
        elif is_perfect(players[own]):
            against_perfect[rival] = match.Match(-played.results)
    return results, against_perfect


def _doubted(results: Mapping[Pair, Result], rungs: int) -> set[int]:
    """The guests whose games contradict their exact scores: against a rung, or a guest that no rung has found out.

    The first `rungs` places are the rungs', and the guests have the rest.
    """
    pairs = [(own, rival) for (own, rival), result in results.items() if own >= rungs and result.contradicts_exact]
    found_out = {own for own, rival in pairs if rival < rungs}
    return found_out | {own for own, rival in pairs if rival not in found_out}
