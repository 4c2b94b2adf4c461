"""Whether a kept run is still true, from what workers really read and did.

Each command first has a worker survey each algorithm. The user's inputs that it reads then are part of the digest by
which the algorithm's runs are known. Each run keeps the rest as its evidence: our own code, whatever else it went on to
read, and a digest of the first updates, which shows what files cannot.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from duel_core import InputError
from duel_core.io import files, inputs, stored
from duel_core.io.sources import digest_of
from training.comparison.watch import Inputs, Places, is_our_code
from training.runs.folder import INPUTS

FORMAT = 1


@dataclass(frozen=True)
class Survey:
    """What an algorithm read and did as it was loaded and took its first updates."""

    read: Inputs = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)  # of the code and the variables, for every later worker
    first_updates: str = ""  # a digest, unless they do not repeat
    conditions: str = ""  # a digest of the processor, libraries and settings, under which alone those can be compared
    altered: tuple[str, str] | None = None  # a module, and what in it the caller holds otherwise than its file gives
    _unsurveyed: Inputs = field(default_factory=dict, compare=False)  # other inputs, as they were first asked about

    @property
    def digest(self) -> str:
        """A digest of the user's inputs, by their contents alone."""
        return digest_of(sorted(str(digest) for name, digest in self.read.items() if not is_our_code(name)))

    def current(self, name: str, places: Places) -> str | None:
        """Return the digest of an input as this command has it, whether or not the survey read it."""
        if name in self.read:
            return self.read[name]
        if name not in self._unsurveyed:
            self._unsurveyed[name] = places.digest(name)
        return self._unsurveyed[name]

    def refuse_changes(self, read: Inputs) -> None:
        """Refuse inputs that differ from the survey's, so that no table mixes two versions of an algorithm."""
        for name in read.keys() & self.read.keys():
            if read[name] != self.read[name]:
                raise InputError(f"{name} is not what it was when the comparison began; give the command again")


@dataclass
class Evidence:
    """The contents of a compared run's `inputs.json`."""

    read: Inputs = field(default_factory=dict)
    first_updates: str = ""
    conditions: str = ""
    resumed: bool = False

    @classmethod
    def stored(cls, run: Path) -> "Evidence | None":
        path = run / INPUTS
        return stored.read(inputs.read_json(path), cls, str(path), FORMAT) if path.is_file() else None

    def save(self, run: Path) -> None:
        files.write_text(run / INPUTS, json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")

    def add(self, survey: Survey, read: Inputs) -> None:
        """Keep what a run has read and the survey's digest does not cover. An input's first digest stands."""
        beyond = {name: digest for name, digest in read.items() if is_our_code(name) or name not in survey.read}
        self.read = dict(sorted((beyond | self.read).items()))
        self.first_updates = survey.first_updates
        self.conditions = survey.conditions

    def holds(self, survey: Survey, places: Places) -> bool:
        """Return whether all that the run read is unchanged, and its first updates too, where those can be compared."""
        comparable = self.conditions == survey.conditions and self.first_updates and survey.first_updates
        if comparable and self.first_updates != survey.first_updates:
            return False
        return all(survey.current(name, places) == digest for name, digest in self.read.items())
