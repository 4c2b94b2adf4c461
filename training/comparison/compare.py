"""A comparison from top to bottom: check everything, train the runs that are missing, play the duels, report."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

from rich.console import Console

from duel_core import Game, InputError
from duel_core.io import inputs, user_code
from duel_core.io.sources import Code
from duel_core.registry import make_game, name_of
from training import settings as typed_settings
from training.comparison import cluster, entries, report, tables
from training.comparison import folder as folders
from training.comparison.entries import Entry
from training.comparison.folder import Ledger
from training.comparison.jobs import Duels, Failure, Training, run_id
from training.comparison.results import Comparison, Pairing, RunResult, Standing
from training.comparison.workers import Pool, cores
from training.recipe import Recipe
from training.runs.origin import lineage

SEEDS, MOST_SEEDS = 6, 1000  # six are the fewest whose interval reaches 95%
GRADINGS = 10


def compare(
    game: str | Game, algorithms: Sequence[Any], out: str | Path, *, seeds: int = SEEDS, first_seed: int = 0,
    moves: int | str | None = None, minutes: float | str | None = None, jobs: int | None = None,
    ray: str | None = None, gradings: int = GRADINGS, options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None, progress: bool = True,
) -> Comparison:  # fmt: skip
    """Train each algorithm over the seeds, for `moves` or for `minutes` of CPU time a run, and report in `out`.

    An algorithm is anything that `train` takes, text such as `"mmd entropy=0.1"`, or an algorithm paired with a dict of
    settings. `settings` go to them all. `ray` is a cluster's address. Work that `out` holds is done again only if its
    code or its settings have changed, and the old runs are then set aside.
    """
    say = Console(stderr=True, quiet=not progress, markup=False, highlight=False, emoji=False, soft_wrap=True).print
    folder, common = folders.path_of(out), _common_settings(moves, minutes, gradings)
    first = inputs.whole_number(first_seed, "first_seed", 0)
    numbers = range(first, first + inputs.whole_number(seeds, "seeds", 1, MOST_SEEDS))
    jobs = None if jobs is None else inputs.whole_number(jobs, "jobs", 1)
    with user_code.path_restored():
        game = make_game(game, **(options or {}))
        place = entries.parcel(game, Code(*lineage(type(game)))), folder.resolve()
        field = entries.read(game, algorithms, settings or {}, common)
        pool = Pool(jobs or cores())
    if ray is not None:
        cluster.require_ray()

    asked = Ledger(name_of(game), game.version, game.options, common.get("moves"), common.get("cpu_minutes"))
    with folders.claim(folder, asked) as ledger, pool:
        # Seed by seed, so that a machine whose speed drifts favours no algorithm.
        runs = [Training(*place, seed, entry, common) for seed in numbers for entry in field]
        aside = folders.arrange(folder, ledger, {job.id: (job.place, job.entry.origin) for job in runs})
        due, results = [job for job in runs if not ledger.finished(job.id)], dict(ledger.runs)
        say(f"Comparing on {ledger.describe()}, in {folder}: {len(due)} of {len(runs)} runs to train")
        if aside:
            say(f"Moved to {folder / folders.SUPERSEDED}: {aside} that failed, or had other code or settings")
        if due:
            if not (game.why_ungradable() or lineage(type(game))):
                game.grader()  # once, into the cache from which the workers read it
            with closing(pool.each(due) if ray is None else cluster.each(due, ray, jobs)) as outcomes:
                for count, (job, outcome) in enumerate(outcomes, 1):
                    results[job.id] = run = _record(folder, ledger, job, outcome)
                    say(f"[{count}/{len(due)}] {job.entry.name}, seed {job.seed}: {tables.outcome(run)}")

        duels = [Duels(*place, seed, pairs) for seed in numbers if (pairs := _unplayed(ledger, field, seed))]
        if duels:
            say("Playing the last agents head to head")
        errors = sorted(_play(pool, folder, ledger, duels))
        comparison = _gather(replace(ledger, runs=results), field, numbers, errors)
        report.write(comparison, folder)
    say(f"The page is {folder / folders.PAGE}\n")
    return comparison


def _common_settings(moves: Any, minutes: Any, gradings: Any) -> dict[str, Any]:
    if (moves is None) == (minutes is None):
        raise InputError("give each run one budget: --moves, such as 2M, or --minutes of CPU time")
    limit = {"moves": moves} if minutes is None else {"minutes": minutes}
    common = typed_settings.read(Recipe, limit | {"gradings": gradings, "threads": 1})
    return {"cpu_minutes" if key == "minutes" else key: value for key, value in common.items()}


def _stop_if_full(outcome: Any) -> None:
    if isinstance(outcome, Failure) and outcome.kind == "full disk":
        raise OSError(errno.ENOSPC, outcome.cause)


def _record(folder: Path, ledger: Ledger, job: Training, outcome: RunResult | Failure) -> RunResult:
    """A run whose process died is not entered, so the next command takes it for one that was cut short."""
    _stop_if_full(outcome)
    if isinstance(outcome, Failure):
        log = f"; see {job.log}" * (folder / job.log).exists()
        failed = RunResult(job.seed, job.place, error=outcome.cause + log)
        if outcome.kind != "raised":
            return failed
        outcome = failed
    ledger.runs[job.id] = outcome
    ledger.save(folder)
    return outcome


def _unplayed(ledger: Ledger, field: Sequence[Entry], seed: int) -> list[tuple[Entry, Entry]]:
    finished = {name: entry for entry in field if ledger.finished(name := run_id(entry, seed))}
    pairs = combinations(finished, 2)
    return [(finished[run], finished[rival]) for run, rival in pairs if rival not in ledger.duels.get(run, {})]


def _play(pool: Pool, folder: Path, ledger: Ledger, duels: Sequence[Duels]) -> Iterator[str]:
    """Record the duels, and yield a line for each that fails."""
    for job, outcomes in pool.each(duels):
        _stop_if_full(outcomes)
        if isinstance(outcomes, Failure):
            yield f"The duels of seed {job.seed} failed: {outcomes.cause}; see {job.log}"
            continue
        for (one, rival), outcome in zip(job.pairs, outcomes, strict=True):
            _stop_if_full(outcome)
            if isinstance(outcome, Failure):
                yield f"{one.name} against {rival.name}, seed {job.seed}, failed: {outcome.cause}; see {job.log}"
            else:
                ledger.add_duel(run_id(one, job.seed), run_id(rival, job.seed), outcome)
        ledger.save(folder)


def _gather(ledger: Ledger, field: Sequence[Entry], seeds: Sequence[int], errors: Sequence[str]) -> Comparison:
    standings, pairings = [], []
    for entry in field:
        runs = [ledger.runs[run_id(entry, seed)] for seed in seeds]
        standings.append(Standing.of(entry.name, entry.typed, entry.settings, runs))
    for one, rival in permutations(field, 2):
        found = (ledger.duels.get(run_id(one, seed), {}).get(run_id(rival, seed)) for seed in seeds)
        if duels := [duel for duel in found if duel]:
            pairings.append(Pairing.of(one.name, rival.name, duels))
    return Comparison(
        *(ledger.game, ledger.version, ledger.options, ledger.moves, ledger.minutes),
        *(tuple(seeds), tuple(standings), tuple(pairings), tuple(errors)),
    )
