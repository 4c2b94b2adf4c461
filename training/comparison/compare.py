"""A comparison from top to bottom: check everything, tune, train the runs that are missing, play the duels, report."""

import dataclasses
import errno
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

from rich.console import Console

from agents.grading import exact
from agents.results.scores import Scale
from duel_core import Game, InputError
from duel_core.io import inputs, user_code
from duel_core.registry import command_name, make_game, name_of
from training import settings as typed_settings
from training.comparison import cluster, entries, exports, report, search, tables
from training.comparison import folder as folders
from training.comparison.entries import Contender, Entry
from training.comparison.evidence import Survey
from training.comparison.folder import Ledger
from training.comparison.jobs import Duels, Failure, Surveying, Training, run_id
from training.comparison.parcel import Parcel
from training.comparison.results import Comparison, Dimension, Duel, Pairing, RunResult, Standing, Trial, best_of
from training.comparison.workers import Pool, cores
from training.recipe import Recipe
from training.runs.origin import as_stored, lineage
from training.runs.plan import option_flags
from training.runs.snapshot import Snapshot, imported_state

SEEDS = 6  # the fewest whose interval reaches 95%
MOST_SEEDS = MOST_TRIALS = 1000
GRADINGS = 10


def compare(
    game: str | Game, algorithms: Sequence[Any], out: str | Path, *, seeds: int = SEEDS, first_seed: int = 0,
    moves: int | str | None = None, minutes: float | str | None = None, tune: int = 0, jobs: int | None = None,
    ray: str | None = None, gradings: int = GRADINGS, options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None, progress: bool = True,
) -> Comparison:  # fmt: skip
    """Train each algorithm over several seeds under one budget, and report them side by side.

    Args:
        game: A game, or its name.
        algorithms: Each is anything that `train` takes, text such as `"mmd entropy=0.1"`, an algorithm paired with a
            dict of settings, or a TOML file of algorithms, such as a tuned comparison's `winners.toml`.
        out: The comparison's folder. Work that it holds is done again only if its code or its settings have changed,
            and whatever is replaced is set aside.
        seeds: The runs of each algorithm.
        first_seed: The seed of the first.
        moves: Each run's budget of moves, such as `"2M"`.
        minutes: Or else its budget of CPU time.
        tune: The trials in which each algorithm's settings are searched first, at that budget and on other seeds.
        jobs: Runs at a time. By default one a core or, on Ray, all that fit.
        ray: The address of a Ray cluster to train on.
        gradings: The points on each run's curve.
        options: The game's rule options.
        settings: Settings for every algorithm.
        progress: Whether to print a line for each run, on standard error.
    """
    say = Console(stderr=True, quiet=not progress, markup=False, highlight=False, emoji=False, soft_wrap=True).print
    folder, common = folders.path_of(out), _common_settings(moves, minutes, gradings)
    tune = inputs.whole_number(tune, "tune", 0, MOST_TRIALS)
    first = inputs.whole_number(first_seed, "first_seed", 0, search.FIRST_SEED - MOST_SEEDS if tune else None)
    numbers = range(first, first + inputs.whole_number(seeds, "seeds", 1, MOST_SEEDS))
    jobs = None if jobs is None else inputs.whole_number(jobs, "jobs", 1)
    if ray is not None:
        cluster.require_ray()
    with user_code.path_restored():
        game = make_game(game, **(options or {}))
        if tune and not exact.can_grade(game):
            raise InputError(f"--tune needs exploitability, and this game cannot be graded: {game.why_ungradable()}")
        parcel = Parcel.of(game, Snapshot(type(game)))
        contenders = entries.read(game, algorithms, settings or {}, common)
        spaces = {each: search.space(each) if tune else [] for each in contenders}
        flags = {"moves": moves, "minutes": minutes, "tune": tune or None, "seeds": seeds, "first-seed": first or None}
        flags |= {"gradings": None if gradings == GRADINGS else gradings, "out": str(out)}
        command = _command(game, algorithms, as_stored(settings or {}), flags)

        asked = Ledger(name_of(game), game.version, game.options, common.get("moves"), common.get("cpu_minutes"))
        with folders.claim(folder, asked) as ledger, Pool(jobs or cores()) as pool, cluster.connected(ray):
            say(f"Comparing on {ledger.describe()}, in {folder}")
            trainers = pool.each if ray is None else lambda due: cluster.each(due, jobs)
            work = _Work(game, parcel, folder, ledger, common, trainers, say)
            work.survey(pool, contenders)
            trials = work.tune(spaces, tune)
            field = entries.distinct(
                each.entry(best_of(done).settings if done else {}) for each, done in trials.items()
            )
            if any(trials.values()):
                pinned = list(map(Contender.pinned, contenders, field))
                report.write_winners(exports.settings_file(command, pinned), folder, _files(contenders), say)
            elif (winners := folder / exports.WINNERS).exists() and not _files(contenders):
                say(f"This command searches nothing. For the earlier winners, give --tune again, or name {winners}")
            runs = work.train_field(field, numbers)
            errors = sorted(work.play(pool, field, numbers))

            standings = tuple(
                replace(
                    Standing.of(entry.name, entry.typed, entry.settings, own),
                    search=tuple(spaces[contender]),
                    trials=trials[contender],
                    file=contender.file,
                )
                for contender, entry, own in zip(contenders, field, runs, strict=True)
            )
            results = tuple(numbers), standings, tuple(work.pairings(field, numbers)), tuple(errors)
            shared = {key: inputs.typed(value) for key, value in as_stored(settings or {}).items()}
            comparison = Comparison(*ledger.terms, *results, Scale.of(game).stakes, tune, command, shared)
            report.write(comparison, folder, say)
    say(f"The page is {folder / exports.PAGE}\n")
    return comparison


def _common_settings(moves: Any, minutes: Any, gradings: Any) -> dict[str, Any]:
    if (moves is None) == (minutes is None):
        raise InputError("give each run one budget: --moves, such as 2M, or --minutes of CPU time")
    limit = {"moves": moves} if minutes is None else {"minutes": minutes}
    common = typed_settings.read(Recipe, limit | {"gradings": gradings, "threads": 1})
    return {"cpu_minutes" if key == "minutes" else key: value for key, value in common.items()}


def _files(contenders: Sequence[Contender]) -> set[Path]:
    """The files of algorithms that the command names."""
    return {Path(each.file).expanduser().resolve() for each in contenders if each.file}


def _command(game: Game, algorithms: Any, settings: Mapping[str, Any], flags: Mapping[str, Any]) -> str:
    """All that bears on the results, which the workers do not."""
    words = ["duel", "compare", command_name(game), *entries.as_words(algorithms), *option_flags(game)]
    words += [word for key, value in settings.items() for word in ("--set", f"{key}={inputs.typed(value)}")]
    words += [word for key, value in flags.items() if value is not None for word in (f"--{key}", str(value))]
    return shlex.join(words)


@dataclass
class _Work:
    """What a command does while it holds the folder."""

    game: Game
    parcel: Parcel  # the game's
    folder: Path
    ledger: Ledger
    common: dict[str, Any]
    trainers: Callable[[Sequence[Training]], Any]  # gives each job with its outcome, as they end
    say: Callable[[str], None]
    keys: dict[str, str] = dataclasses.field(default_factory=dict)  # the ledger's, for the id of each true run

    def survey(self, pool: Pool, contenders: Sequence[Contender]) -> None:
        """Give each its survey. An algorithm that a worker would not get as it was passed is refused."""
        named_in_text = command_name(self.game) != name_of(self.game)
        of_game = {} if named_in_text else imported_state(type(self.game))
        place = self.parcel, self.folder.resolve()
        named = {each.name: each for each in contenders}
        surveys = [Surveying(*place, 0, each.entry(), self.common, of_game | each.expected) for each in contenders]
        for job, survey in pool.each(surveys):
            if not isinstance(survey, Survey):  # its process died, as those of its runs will
                continue
            if survey.altered:
                module, name = survey.altered
                raise InputError(
                    f"{job.entry.name}: {name}, in {user_code.file_of(module) or module}, is not what that file makes "
                    "it, and workers import the file. If you have set it, make it a setting or write a subclass; if "
                    "you have edited the file, reload it; or name the class in text, as file.py:Class"
                )
            named[job.entry.name].survey = survey

    def tune(self, spaces: Mapping[Contender, list[Dimension]], count: int) -> dict[Contender, tuple[Trial, ...]]:
        """Every algorithm's next batch of trials runs side by side. A trial that diverges has had its turn."""
        trials: dict[Contender, tuple[Trial, ...]] = dict.fromkeys(spaces, ())
        bases = entries.distinct(each.entry() for each in spaces)
        for first in range(0, count if any(spaces.values()) else 0, search.BATCH):
            planned: list[tuple[Contender, Trial, Training | None]] = []
            for (contender, space), base in zip(spaces.items(), bases, strict=True):
                batch = search.next_batch(contender, space, trials[contender])[: count - first] if space else []
                for seed, values in enumerate(batch, search.FIRST_SEED + first):
                    planned.append((contender, *self._trial(contender, base, Trial(seed, values))))
            heading = f"Trials {first + 1} to {min(first + search.BATCH, count)} of {count}"
            runs = self._train(heading, [job for _, _, job in planned if job], retry=False)
            for contender, trial, job in planned:
                if job and (run := runs[job.id]):
                    trial = Trial.of(run, trial.settings)
                trials[contender] += (trial,)
        return trials

    def _trial(self, contender: Contender, base: Entry, trial: Trial) -> tuple[Trial, Training | None]:
        try:
            entry = contender.entry(trial.settings)
        except InputError as error:  # settings that do not go together
            return replace(trial, error=str(error)), None
        entry = replace(entry, key=f"{base.key}-trials", source=f"{entry.source}/{base.source}")
        return trial, Training(self.parcel, self.folder.resolve(), trial.seed, entry, self.common | {"gradings": 1})

    def train_field(self, field: Sequence[Entry], seeds: Sequence[int]) -> list[list[RunResult]]:
        """Seed by seed, so that a machine whose speed drifts favours no algorithm."""
        place = self.parcel, self.folder.resolve()
        runs = self._train("Runs", [Training(*place, seed, entry, self.common) for seed in seeds for entry in field])
        return [[runs[run_id(entry, seed)] for seed in seeds] for entry in field]

    def _train(self, heading: str, jobs: Sequence[Training], retry: bool = True) -> dict[str, RunResult]:
        """The result of each job, by its id. Only what the folder lacks is trained."""
        kept, aside = folders.arrange(self.folder, self.ledger, {job.id: job for job in jobs}, retry)
        self.keys |= kept
        due = [job for job in jobs if job.id not in kept]
        results = {run: self.ledger.runs[key] for run, key in kept.items()}
        self.say(f"{heading}: {len(due)} to train" + f", {len(jobs) - len(due)} kept from before" * (due != jobs))
        if names := ", ".join(dict.fromkeys(job.entry.name for job in jobs if job.id in aside)):
            where = self.folder / folders.SUPERSEDED
            self.say(f"Earlier runs of {names}, with other code or settings or with an error, are now in {where}")
        if due:
            if not (self.game.why_ungradable() or lineage(type(self.game))):
                self.game.grader()  # once, into the cache from which the workers read it
            with closing(self.trainers(due)) as outcomes:
                for count, (job, outcome) in enumerate(outcomes, 1):
                    results[job.id] = run = self._record(job, outcome)
                    which = f"seed {job.seed}" if retry else f"trial {job.seed - search.FIRST_SEED + 1}"
                    self.say(f"[{count}/{len(due)}] {job.entry.name}, {which}: {tables.outcome(run)}")
        return results

    def _record(self, job: Training, outcome: RunResult | Failure) -> RunResult:
        """A run that met a mishap is not entered, so the next command takes it for one that was cut short."""
        _stop_if_full(outcome)
        if isinstance(outcome, Failure):
            log = f"; see {job.log}" * (self.folder / job.log).exists()
            failed = RunResult(job.seed, job.place, error=outcome.cause + log)
            if outcome.kind != "raised":
                return failed
            outcome = failed
        self.keys[job.id] = self.ledger.enter(job.id, outcome)
        self.ledger.save(self.folder)
        return outcome

    def play(self, pool: Pool, field: Sequence[Entry], seeds: Sequence[int]) -> Iterator[str]:
        """Play and record the duels that are missing, and yield a line for each that fails."""
        ledger, place = self.ledger, (self.parcel, self.folder.resolve())
        if duels := [Duels(*place, seed, pairs) for seed in seeds if (pairs := self._unplayed(field, seed))]:
            self.say("Playing the last agents head to head")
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
                    ledger.add_duel(self._key(one, job.seed), self._key(rival, job.seed), outcome, Scale.of(self.game))
            ledger.save(self.folder)

    def _key(self, entry: Entry, seed: int) -> str:
        return self.keys.get(run_id(entry, seed), "")

    def _duel(self, one: Entry, rival: Entry, seed: int) -> Duel | None:
        return self.ledger.duels.get(self._key(one, seed), {}).get(self._key(rival, seed))

    def _unplayed(self, field: Sequence[Entry], seed: int) -> list[tuple[Entry, Entry]]:
        finished = [entry for entry in field if self.ledger.finished(self._key(entry, seed))]
        return [pair for pair in combinations(finished, 2) if self._duel(*pair, seed) is None]

    def pairings(self, field: Sequence[Entry], seeds: Sequence[int]) -> Iterator[Pairing]:
        for one, rival in permutations(field, 2):
            if duels := [duel for seed in seeds if (duel := self._duel(one, rival, seed))]:
                yield Pairing.of(one.name, rival.name, duels)


def _stop_if_full(outcome: Any) -> None:
    if isinstance(outcome, Failure) and outcome.kind == "full disk":
        raise OSError(errno.ENOSPC, outcome.cause)
