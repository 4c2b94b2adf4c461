"""A run's files: its settings, checkpoints and logs. Every file is written atomically."""

import csv
import io
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

import agents
from agents.loading.any_agent import RUN_AGENT, RUN_MODEL
from duel_core import Agent, Game, InputError
from duel_core.io import inputs, stored
from duel_core.io.files import atomic, write_text
from duel_core.io.sources import Code
from duel_core.registry import name_of, stored_game
from training import algorithms, opponents
from training.algorithms.protocol import Algorithm
from training.recipe import Recipe, amend
from training.runs import checkpoints
from training.runs.checkpoints import FORMAT, History
from training.runs.folder import BOARD, CSV, KEPT, LATEST, OPPONENTS, PAGE, REPORT, SETTINGS
from training.runs.migrations import migrated
from training.runs.origin import Origin, lineage
from training.runs.sb3_file import sb3_file


@dataclass
class About:
    """The contents of `run.json`."""

    format: int
    game: str
    version: int
    options: dict[str, Any]
    settings: dict[str, Any]
    algorithm: str = algorithms.DEFAULT
    package: str = ""
    origins: tuple[Origin, ...] = (Origin(),)  # one more at each resume under other code or limits


def read_about(folder: Path) -> About:
    path = folder / SETTINGS
    return stored.read(inputs.read_json(path), About, str(path), FORMAT)


class Run:
    def __init__(self, folder: Path, game: Game, kind: type[Algorithm], recipe: Recipe) -> None:
        self.folder, self.game, self.kind, self.recipe = folder, game, kind, recipe
        self.history = History()
        self.state: Any = None  # the algorithm's, as recalled
        self.earlier: About | None = None  # its `run.json`, if it is a stored run

    @classmethod
    def stored(cls, folder: Path, kind: type[Algorithm] | None = None, renewed: bool = False) -> "Run":
        """As its latest checkpoint has it, if it lived long enough to write one."""
        about = read_about(folder)
        try:
            game = stored_game(about.game, about.version, about.options)
            if kind is not None and not algorithms.same(algorithms.name_of(kind), about.algorithm):
                raise InputError(f"a resumed run keeps its algorithm, which is {inputs.shown(about.algorithm)}")
            kind = kind or algorithms.stored(about.algorithm, renewed)
            run = cls(folder, game, kind, amend(kind.Settings(), about.settings))
        except InputError as error:
            raise InputError(f"{folder / SETTINGS}: {error}") from None
        run.earlier = about
        run.recall(folder / LATEST)
        return run

    def recall(self, checkpoint: Path) -> None:
        self.history, state, version = checkpoints.read(checkpoint)
        self.state = None if state is None else migrated(state, version, self.kind, self.recipe)

    def make_algorithm(self, seed: int, **changes: Any) -> Algorithm:
        """In the recalled state, and with the run's own copy in place of each opponent that has one."""
        if (rivals := self._opponents()) and self.earlier:
            changes["opponents"] = {str(copy) if copy.is_file() else name: weight for name, weight, copy in rivals}
        algorithm = self.kind(self.game, replace(self.recipe, **changes), seed)
        if self.state is not None:
            algorithm.restore(self.state)
        return algorithm

    def recalled_agent(self) -> Agent:
        if self.state is None:
            raise InputError(f"the run in {self.folder} has saved no agent yet")
        no_starts = {"varied_starts": 0.0} if hasattr(self.recipe, "varied_starts") else {}  # they take long to draw
        return self.agent_of(self.make_algorithm(0, device="cpu", **no_starts))

    def _opponents(self) -> list[tuple[str, float, Path]]:
        named = enumerate(getattr(self.recipe, "opponents", {}).items())
        return [(name, weight, self.folder / OPPONENTS / f"{index}.safetensors") for index, (name, weight) in named]

    def agent_of(self, algorithm: Algorithm) -> Agent:
        """Its agent, under the run's name. A policy that names no encoding has the run's."""

        def loaded(source: Any) -> Agent:
            if isinstance(source, Mapping):
                return agents.load(self.game, {loaded(member): weight for member, weight in source.items()})
            agent = agents.load(self.game, source, greedy=self.recipe.greedy or None)
            return replace(agent, encoding=agent.encoding or self.recipe.encoding) if agent.policy else agent

        agent = loaded(algorithm.agent())
        return replace(agent, name=str(self.folder)) if agent.policy else agent

    @contextmanager
    def open(self, origin: Origin) -> Iterator[None]:
        """Write the settings and a copy of each opponent that is a network, and open the logs."""
        game, origins = self.game, self.earlier.origins if self.earlier and self.state is not None else ()
        if self.earlier is None:  # what a run left that ended before its first checkpoint
            for name in (OPPONENTS, BOARD):
                shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / CSV).unlink(missing_ok=True)
        elif origins and origins[-1].whole and origins[-1].game != origin.game:  # it was judged under other rules
            self.history.best = None
        self._reported = self.history.steps if origins[-1:] == (origin,) else None
        origins += (origin,) * (origins[-1:] != (origin,))
        names = algorithms.name_of(self.kind), version("duel-envs")
        about = About(FORMAT, name_of(game), game.version, game.options, asdict(self.recipe), *names, origins)
        write_text(self.folder / SETTINGS, json.dumps(asdict(about), indent=2) + "\n")
        for name, _, copy in self._opponents():
            if opponents.word_of(name) or copy.is_file():
                continue
            if isinstance((guest := opponents.guest(game, name)).policy, agents.Network):
                agents.export(game, guest, copy)
        with SummaryWriter(self.folder / BOARD, purge_step=self.history.steps + 1) as self._board:
            yield

    @property
    def has_agent(self) -> bool:
        """Whether its best agent is in a file. If not, the latest stands for the run."""
        return any((self.folder / name).is_file() for name in (RUN_AGENT, RUN_MODEL))

    def save_latest(self, algorithm: Algorithm) -> None:
        if not self.has_agent:
            self._withdraw_report()
        checkpoints.write(self.folder / LATEST, self.history, algorithm)

    def save_best(self, algorithm: Algorithm, command: str) -> None:
        self._withdraw_report()
        if (model := sb3_file(algorithm)) is not None:
            with atomic(self.folder / RUN_MODEL) as out:
                out.write(model)
        else:
            (self.folder / RUN_MODEL).unlink(missing_ok=True)
        self._export(algorithm, self.folder / RUN_AGENT, command)

    def _withdraw_report(self) -> None:
        """Before the agent that it describes is replaced."""
        if self._reported != self.history.steps:
            for name in (REPORT, PAGE):
                (self.folder / name).unlink(missing_ok=True)

    def keep(self, algorithm: Algorithm, command: str) -> None:
        checkpoints.write(self.folder / KEPT / f"{self.history.steps}.zip", self.history, algorithm)
        self._export(algorithm, self.folder / KEPT / f"{self.history.steps}.safetensors", command)

    def _export(self, algorithm: Algorithm, path: Path, command: str) -> None:
        history, agent = self.history, self.agent_of(algorithm)
        times = {"seconds": round(history.seconds), "cpu_seconds": round(history.cpu_seconds)}
        origin = {"command": command, "seed": self.recipe.seed, "steps": history.steps, **times}
        try:
            agents.export(self.game, agent, path, origin=origin)
        except InputError:  # an agent of the user's own kind has no such file, and no earlier one may pass for it
            path.unlink(missing_ok=True)

    def log(self, figures: Mapping[str, float]) -> dict[str, float]:
        history = self.history
        row = {"steps": history.steps, "seconds": round(history.seconds, 2), "moves": history.moves}
        row |= {"cpu_seconds": round(history.cpu_seconds, 3), **figures}
        history.rows = [*(old for old in history.rows if old["steps"] != history.steps), row]
        text = io.StringIO()
        writer = csv.DictWriter(text, list({key: 0 for row in history.rows for key in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history.rows)
        write_text(self.folder / CSV, text.getvalue())
        for key, value in figures.items():
            self._board.add_scalar(key, value, history.steps)
        self._board.flush()
        return dict(row)

    def save_report(self, report: agents.Report) -> None:
        write_text(self.folder / REPORT, json.dumps(report.to_dict(), indent=2) + "\n")
        agents.write_page(report, self.folder / PAGE, self.history.rows)


class StoredRun:
    """A run as its latest checkpoint has it. It is `finished` once it has reached its limit, and graded its agent."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.algorithm = folder, read_about(folder).algorithm
        history = checkpoints.read_history(folder / LATEST)
        self.finished, self.rows = history.finished, history.rows

    def last_agent(self, force: bool = False) -> Agent:
        """Never the best. A user's algorithm must have been given to `train` or `algorithms.find` in this process.

        If its code has been edited since, it may play otherwise, and only `force` gives the agent.
        """
        return self._agent_in(self.folder / LATEST, force)

    def agent_at(self, steps: int, force: bool = False) -> Agent:
        """The agent of a graded row, in a run with `keep_checkpoints`."""
        if not (path := self.folder / KEPT / f"{steps}.zip").is_file():
            kept = sorted(int(each.stem) for each in path.parent.glob("*.zip") if each.stem.isdecimal())
            raise InputError(f"the run in {self.folder} has kept the checkpoints of steps {kept}, and not of {steps!r}")
        return self._agent_in(path, force)

    def _agent_in(self, checkpoint: Path, force: bool) -> Agent:
        run, trained = Run.stored(self.folder), read_about(self.folder).origins[-1].algorithm
        if trained and not force and trained != Code(*lineage(run.kind)).instructions(as_imported=True):
            raise InputError(
                f"{algorithms.name_of(run.kind)} is not the code that trained the run in {self.folder}; if that is in "
                "another file, name it to training.algorithms.find; to play the run with this code, pass force=True"
            )
        run.recall(checkpoint)
        return run.recalled_agent()


def read_run(folder: str | Path) -> StoredRun:
    """Open a run without changing it.

    Args:
        folder: Where it was trained.
    """
    return StoredRun(Path(folder).expanduser())
