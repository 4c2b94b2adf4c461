"""One agent against the rungs, and everyone against everyone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from agents.grading import bounds, floors, match, nash
from agents.grading import exact as grading
from agents.grading.exploiters.trial import Diary, Trial
from agents.grading.progress import tracked
from agents.loading.any_agent import load
from agents.results.intervals import mean_interval
from agents.results.ladder import Ladder, LadderRow
from agents.results.report import TURNED_OFF, Bounds, Estimate, Manner, Mistake, Report, Result
from agents.results.scores import Scale
from duel_core import Agent, Game, InputError
from duel_core.engine.replay import Replay
from duel_core.game import PERFECT
from duel_core.io import inputs
from duel_core.registry import make_game, name_of
from duel_core.solution import Solution

GAMES = bounds.GAMES
MISTAKES = 3
MIXTURE_GAMES = 10_000  # against its best response, in which a mixture's mistakes are counted
CONTRADICTED = "its games contradict the answers that it gave when graded"
TOO_MANY_BELIEFS = "the beliefs about its member are too many to search"


def playable_rungs(game: Game, chosen: Sequence[str] | str | None = None) -> list[Agent]:
    """The chosen rungs, weakest first. By default that is all, without `perfect` if the game is too large to solve."""
    if chosen is None:
        return [Agent(name) for name in game.playable_rungs()]
    names = {inputs.one_of(name, game.rungs, f"{game.name} rung") for name in inputs.items(chosen, "rungs")}
    if not names:
        raise InputError(f"rungs must name at least one of: {', '.join(game.rungs)}")
    return [load(game, name) for name in game.rungs if name in names]


def _is_perfect(agent: Agent) -> bool:
    return agent.policy is None and agent.name == PERFECT


def _obstacle(game: Game, agent: Agent, exact: bool) -> str | None:
    """Why an agent will not be graded exactly, or None."""
    if not exact:
        return TURNED_OFF
    return floors.why_not_exact(game, agent)


def _no_perfect(game: Game) -> str | None:
    return game.why_unsolvable() if PERFECT in game.rungs else None


def _judge(game: Game, rival: Agent, wanted: bool) -> Solution | None:
    """The solution, if regrets are wanted and this is the match in which they mean something."""
    return game.solve() if wanted and _is_perfect(rival) else None


def _estimate(game: Game, played: match.Match | None) -> Estimate | None:
    """Regrets add up, in expectation, to the loss against `perfect`, and good play has few of them to add noise."""
    if played is None or played.regrets is None:
        return None
    low, high = mean_interval(played.regrets, most=game.largest_payoff)
    value = min(float(played.regrets.mean()), game.largest_payoff)
    return Estimate(value, (min(low, value), high))


def _manner(agent: Agent) -> Manner:
    if agent.policy is None:
        return "scripted"
    return "greedy" if agent.greedy else "deterministic" if agent.deterministic else "sampled"


def evaluate(
    game: str | Game, agent: Any, /, games: int = GAMES, seed: int = 0, *, greedy: bool | None = None,
    exact: bool = True, mistakes: int = MISTAKES, batch_size: int = match.BATCH, progress: bool = True,
    rungs: Sequence[str] | str | None = None, exploiter: str = bounds.FITTED, **options: Any,
) -> Report:  # fmt: skip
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
    games, seed = match.even_count(games), inputs.whole_number(seed, "seed", 0)
    batch, mistakes = inputs.whole_number(batch_size, "batch_size", 1), inputs.whole_number(mistakes, "mistakes", 0)
    player = load(game, agent, greedy=greedy)
    game = floors.by_default(game, asked, options, [player])
    rivals = playable_rungs(game, rungs)
    exploiter, obstacle = bounds.check_exploiter(exploiter, player), _obstacle(game, player, exact)
    grade = None
    if not obstacle and not game.why_ungradable():
        grade = grading.grade(game.grader(), player, mistakes, progress, [rival.name for rival in rivals])

    results, duel = [], None
    worst: tuple[Mistake, ...] = ()
    replays: dict[str, Replay] = {}
    for rung in tracked(rivals, "Playing the rungs", progress):
        judge = _judge(game, rung, exact and grade is None)
        diary = Diary(judge, games, 0, judge.regrets) if judge and bounds.is_spared(player, games) else None
        played = match.play(game, (player, rung), games, seed, rung.name, batch_size=batch, solution=judge, watch=diary)
        results.append(Result.of(played, Scale.of(game), rung.name, grade.scores[rung.name] if grade else None))
        replays |= played.replays
        if _is_perfect(rung):
            duel, worst = played, diary.mistakes(mistakes, noisy=False) if diary else ()
    if any(result.contradicts_exact for result in results):  # as a policy with undeclared memory would
        obstacle, grade, results = CONTRADICTED, None, [replace(result, exact=None) for result in results]

    found: Bounds | None
    if grade and grade.bounds:
        found, worst = grade.bounds, grade.mistakes
        obstacle = TOO_MANY_BELIEFS if grade.exploitability is None else None
        if grade.response:
            worst = Trial(game, grade.response, player, MIXTURE_GAMES, seed, "mistakes").mistakes(mistakes)
    elif not (obstacle or grade) and (found := floors.bounds(game, player, progress)):
        obstacle = floors.TOO_MANY if found.exact is None else None
    else:
        obstacle = obstacle or grading.why_not_searched(game.grader(), player)
        found, trial = bounds.sampled(
            game,
            player,
            duel,
            games,
            seed,
            exploiter,
            graded=exact,
            doubted=obstacle == CONTRADICTED,
            progress=progress,
        )
        worst = trial.mistakes(mistakes) if trial else worst
    gap = None if obstacle or found is None else found.exact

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
        exploitability=gap,
        loss_to_perfect=_estimate(game, duel),
        mistakes=worst,
        not_exact=obstacle,
        replays=replays,
        bounds=found,
        floors=None if gap is None else floors.both(game, player, gap, progress),
        no_perfect=_no_perfect(game),
    )


def ladder(
    game: str | Game, /, *agents: Any, games: int = GAMES, seed: int = 0, greedy: bool | None = None,
    exact: bool = True, progress: bool = True, rungs: Sequence[str] | str | None = None,
    exploiter: str = bounds.FITTED, **options: Any,
) -> Ladder:  # fmt: skip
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
    games, seed = match.even_count(games), inputs.whole_number(seed, "seed", 0)
    guests = [load(game, agent, greedy=greedy) for agent in agents]
    game = floors.by_default(game, asked, options, guests)
    named = [guest.name for guest in guests if guest.policy is None]
    scripted = playable_rungs(game, None if rungs is None else [*inputs.items(rungs, "rungs"), *named])
    players = scripted + [guest for guest in guests if guest.policy is not None]
    if len(players) < 2:
        raise InputError("a ladder needs two players: name another rung or agent")
    for player in players:
        exploiter = bounds.check_exploiter(exploiter, player)
    gradable = {index: player for index, player in enumerate(players) if not _obstacle(game, player, exact)}
    scores, known = _exact_table(game, gradable, progress) if gradable else ({}, {})

    results, duels, scale = {}, {}, Scale.of(game)
    for low, high in tracked(list(combinations(range(len(players)), 2)), "Playing every pair", progress):
        judge = _judge(game, players[low], exact and high not in gradable)
        played = match.play(game, (players[high], players[low]), games, seed, f"{high} v {low}", solution=judge)
        results[high, low] = Result.of(played, scale, players[low].name, scores.get((high, low)))
        results[low, high] = Result.of(played, scale, players[high].name, scores.get((low, high)), side=1)
        if _is_perfect(players[low]):
            duels[high] = played
        elif _is_perfect(players[high]):
            duels[low] = match.Match(-played.results)

    doubted = _doubted(results, len(scripted))
    results = {pair: replace(result, exact=None) if doubted & set(pair) else result for pair, result in results.items()}
    rows = [tuple(results.get((own, rival)) for rival in range(len(players))) for own in range(len(players))]
    payoffs = np.array([[scale.payoff(result.best) if result else 0 for result in row] for row in rows])
    weights = nash.weights(payoffs / scale.most)
    sampled = partial(
        bounds.sampled, game, games=games, seed=seed, exploiter=exploiter, graded=exact, progress=progress
    )
    standings = []
    for own, (player, row, weight) in enumerate(zip(players, rows, weights, strict=True)):
        found = None if own in doubted else known.get(own)
        gap, duel = found.exact if found else None, duels.get(own)
        found = found or sampled(player, duel, doubted=own in doubted)[0]
        mean = fmean(result.best for result in row if result)
        loss = _estimate(game, duel)
        standings.append(LadderRow(player.name, _manner(player), player.verified, mean, gap, loss, row, found, weight))
    return Ladder(name_of(game), game.version, game.options, seed, games, tuple(standings), _no_perfect(game))


def _exact_table(
    game: Game, players: Mapping[int, Agent], progress: bool
) -> tuple[dict[tuple[int, int], float], dict[int, Bounds]]:
    """Scores and bounds, by the players' keys."""
    if game.why_ungradable():
        return {}, {own: found for own, each in players.items() if (found := floors.bounds(game, each, progress))}
    scores, grader = {}, game.grader()
    with grading.room(grader, list(players.values())), grading.Referee(grader) as referee:
        known = {
            own: grading.bounds(grader, player, ask=referee.strategy)
            for own, player in tracked(players.items(), "Grading each agent exactly", progress)
            if not grading.why_not_searched(grader, player)
        }
        for rival, own in tracked(list(combinations(players, 2)), "Scoring every pair exactly", progress):
            scores[own, rival] = referee.score(players[own], players[rival])
            scores[rival, own] = Scale.of(game).flip(scores[own, rival])
    return scores, known


def _doubted(results: Mapping[tuple[int, int], Result], rungs: int) -> set[int]:
    """The guests whose games contradict their exact scores: against a rung, or a guest that no rung has found out."""
    pairs = [(own, rival) for (own, rival), result in results.items() if own >= rungs and result.contradicts_exact]
    found_out = {own for own, rival in pairs if rival < rungs}
    return found_out | {own for own, rival in pairs if rival not in found_out}
