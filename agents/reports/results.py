"""The results of an evaluation, as data, and to and from JSON."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from msgspec import Meta

from agents.reports.intervals import score_interval
from agents.reports.scores import Scale
from agents.reports.shown import Shown
from duel_core.engine.replay import Replay
from duel_core.game import PERFECT
from duel_core.io import inputs, stored

if TYPE_CHECKING:
    import pandas

    from agents.grading.match import Match

FORMAT = 1
BY_RESPONSE = "an exact best response"
BY_REGRETS = "its regrets against perfect"
TURNED_OFF = "exact grading is turned off"
_PAIRS = {
    "interval": ("low", "high"),
    "seat_scores": ("as_player_0", "as_player_1"),
    "points": ("points", "rival_points"),
}

Manner = Literal["sampled", "greedy", "deterministic", "scripted"]
Grading = Literal["exact", "searched", "split", "sampled"]


@dataclass(frozen=True)
class Result:
    """A match against one rival. A score is (wins + shared / 2) / games or, in a game with stakes, the mean payoff.

    Attributes:
        name: The rival's.
        wins: Games won.
        losses: Games lost.
        shared: Games tied.
        score: The score in these games.
        interval: Its 95% interval.
        exact: The expected score, computed without sampling, or None.
        seat_scores: The score as `player_0`, and as `player_1`.
        points: The mean points, own first, in a game that has points.
        illegal_moves: Moves that were replaced by a random legal one.
        unreadable_moves: A text player's replies that gave no move.
        stakes: The largest payoff, in a game that has stakes.
    """

    name: str
    wins: int
    losses: int
    shared: int
    score: float
    interval: tuple[float, float]
    exact: float | None
    seat_scores: tuple[float, float]
    points: tuple[float, float] | None
    illegal_moves: int
    unreadable_moves: int = 0
    stakes: float | None = None

    @property
    def scale(self) -> Scale:
        return Scale(self.stakes)

    @property
    def best(self) -> float:
        """The exact score if there is one, or else the sampled one."""
        return self.score if self.exact is None else self.exact

    @property
    def beaten(self) -> bool:
        """Whether the whole interval lies above an even score, and that is not known to be luck."""
        return min(self.interval[0], self.best) > self.scale.even and self.name != PERFECT

    @property
    def contradicts_exact(self) -> bool:
        """Whether the games are further from the exact score than chance could put them."""
        if self.exact is None:
            return False
        if self.stakes:
            return abs(self.score - self.exact) > 4 * max(abs(end - self.score) for end in self.interval)
        low, high = score_interval(self.wins + self.shared / 2, self.wins + self.losses + self.shared, 1e-9)
        return not low <= self.exact <= high

    @classmethod
    def of(cls, match: "Match", scale: Scale, rival: str, exact: float | None, side: int = 0) -> "Result":
        """Sum up a match from the first agent's side or, if `side` is 1, from the second's."""
        payoffs = match.results * (1 - 2 * side)
        games = len(payoffs)
        wins = int((payoffs > 0).sum())
        losses = int((payoffs < 0).sum())
        points = None
        if match.points is not None:
            points = float(match.points[side] / games), float(match.points[1 - side] / games)
        return cls(
            name=rival,
            wins=wins,
            losses=losses,
            shared=games - wins - losses,
            score=scale.mean(payoffs),
            interval=scale.interval(payoffs),
            exact=exact,
            seat_scores=(scale.score(payoffs[side::2].mean()), scale.score(payoffs[1 - side :: 2].mean())),
            points=points,
            illegal_moves=match.illegal[side],
            unreadable_moves=match.unreadable[side],
            stakes=scale.stakes,
        )


@dataclass(frozen=True)
class Estimate:
    """A sampled figure."""

    value: float
    interval: tuple[float, float]  # 95%


@dataclass(frozen=True)
class Sample:
    """The variants of a game's rules over which a figure is the mean."""

    variants: str  # what the game calls them, such as "floors"
    graded: int
    total: int  # how many the game draws from

    def __str__(self) -> str:
        if self.graded < self.total:
            return f"a fixed sample of {self.graded} of the {self.total:,} {self.variants}"
        return f"each of the {self.total} {self.variants}"


@dataclass(frozen=True)
class Bounds:
    """What is known of an agent's exploitability.

    Attributes:
        low: It is at least this.
        high: It is at most this. The two are equal where it is exact.
        confidence: With which they hold. It is 1 where nothing was sampled.
        method: How they were found, in words.
        grading: The same as data: `"exact"`, by a best response; `"searched"`, over beliefs about a mixture's member;
            `"split"`, one variant of the rules at a time; or `"sampled"`, from games.
        sample: With `"split"`, how many `variants` were `graded`, of what `total`.
    """

    low: float
    high: float
    confidence: float
    method: str
    grading: Grading = "sampled"
    sample: Sample | None = None

    @property
    def exact(self) -> float | None:
        """The exploitability, if the bounds meet for certain; or None."""
        return self.low if self.low == self.high and self.confidence == 1 else None

    @property
    def scope(self) -> str:
        """Where an exact figure holds, as in " on each of the 20 floors"; or nothing, if in the whole game."""
        return f" on {self.sample}" if self.sample and self.exact is not None else ""

    def rounded(self) -> tuple[float, float]:
        """Return the bounds to three decimal places, rounded outwards so that they still hold."""
        return math.floor(self.low * 1000 + 1e-6) / 1000, math.ceil(self.high * 1000 - 1e-6) / 1000

    @classmethod
    def exactly(cls, value: float, grading: Grading = "exact") -> "Bounds":
        """The bounds of an agent whose best response earns this value."""
        return cls(value, value, 1.0, BY_RESPONSE, grading)


@dataclass(frozen=True)
class Mistake:
    """A decision at which an agent gives value away.

    Attributes:
        view: The position, as a view's dict.
        board: The same as text.
        seat: The agent's.
        played: The agent's probabilities, by the moves' names.
        best: Those of `perfect`.
        cost: The expected payoff that is given away, each time.
        frequency: How many times a game it comes up, against the agent's best response or exploiter.
        sampled: Whether `played`, `cost` and `frequency` were counted in games, and not computed.
    """

    view: dict[str, Any]
    board: str
    seat: int
    played: dict[str, float]
    best: dict[str, float]
    cost: float
    frequency: float
    sampled: bool = False


class Floors(TypedDict):
    """On drawn floors: the mean exact exploitability over a fixed sample of up to 128 floors from each set."""

    training: float
    held_out: float | None  # None for floors of another size, or an agent that plays only on its game's
    each: dict[str, float]  # each held-out floor's own, by its drawing


@dataclass(frozen=True)
class Report(Shown):
    """How well one agent plays. It prints as a table, and a notebook shows its charts and boards too.

    Attributes:
        game: The game's name.
        version: The env's version.
        options: The rule options, in full.
        agent: The agent's name.
        play: `"sampled"`, `"greedy"`, `"deterministic"` (a policy that declares it) or `"scripted"` (a rung).
        verified: False unless a checkpoint shows that it was made for these rules and their observations.
        seed: The evaluation's.
        games: How many were played against each rung.
        rungs: A `Result` for each rung, weakest first.
        illegal_moves: Their total over the rungs.
        highest_beaten: The highest rung against which the whole interval lies above an even score, or None.
        exploitability: The exact figure, or None.
        loss_to_perfect: Where that is None, an estimate of a lower bound on it, with `value` and `interval`.
        mistakes: Its costliest decisions, by cost times frequency.
        not_exact: Why `exploitability` is None.
        replays: A game that it `"won"`, `"lost"` and `"shared"`, each against the highest rung that gave one. They are
            not part of the JSON.
        bounds: On exploitability, wherever the game can be graded or an exploiter was trained.
        unreadable_moves: Their total over the rungs.
        floors: On drawn floors, a dict of the mean exact exploitability over the graded `training` floors, and over the
            `held_out` ones, and of `each` held-out floor's own.
        no_perfect: Why the rung `perfect` cannot play, or None.
    """

    game: str
    version: int
    options: dict[str, Any]
    agent: str
    play: Manner
    verified: bool
    seed: int
    games: int
    rungs: Annotated[tuple[Result, ...], Meta(min_length=1)]
    illegal_moves: int
    highest_beaten: str | None
    exploitability: float | None
    loss_to_perfect: Estimate | None
    mistakes: tuple[Mistake, ...]
    not_exact: str | None
    replays: dict[str, Replay] = field(default_factory=dict, compare=False, repr=False)
    bounds: Bounds | None = None
    unreadable_moves: int = 0
    floors: Floors | None = None
    no_perfect: str | None = None

    @property
    def scale(self) -> Scale:
        return self.rungs[0].scale

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON data, without its replays."""
        data = as_json(replace(self, replays={}))
        del data["replays"]
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Report":
        """Read a report back.

        Args:
            data: What `to_dict` gave, in this or any earlier release.
        """
        stored.format_version(inputs.fields(data, "a report", ("format",)), "the report", FORMAT)
        report = stored.convert({**data, "replays": {}}, cls, "the report")
        if "bounds" not in data:
            return replace(report, bounds=_bounds_from_figures(report))
        if report.bounds and "grading" not in data["bounds"]:
            return replace(report, bounds=_with_grading(report.bounds))
        return report

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas table with a row for each rung. Each pair of figures in a `Result` becomes two columns."""
        rows = [
            {"agent": self.agent, "rung": result.name, **_flat(result), "exploitability": self.exploitability}
            for result in self.rungs
        ]
        return as_frame(rows)

    def __repr__(self) -> str:
        if self.exploitability is not None:
            figure = f"{self.exploitability:.2g}" if 0 < self.exploitability < 0.001 else f"{self.exploitability:.4f}"
        elif self.bounds:
            low, high = self.bounds.rounded()
            figure = f"{low:.3f}-{high:.3f}"
        else:
            figure = "not computed"
        return f"<Report of {self.agent} on {self.game}: exploitability {figure}>"


def _bounds_from_figures(report: Report) -> Bounds | None:
    """The bounds of a report that was stored without any."""
    if report.exploitability is not None:
        return Bounds.exactly(report.exploitability)
    if report.loss_to_perfect is None:
        return None
    return Bounds(report.loss_to_perfect.interval[0], 1.0, 0.95, BY_REGRETS)


def _with_grading(bounds: Bounds) -> Bounds:
    """Bounds that were stored with their method in words alone, with the fields that those words imply."""
    if split := re.search(r" on (?:a fixed sample of (\d{1,9})|each) of the (\d[\d,]{0,11}) (\w+)$", bounds.method):
        total = int(split[2].replace(",", ""))
        return replace(bounds, grading="split", sample=Sample(split[3], int(split[1] or total), total))
    if bounds.method.startswith("a search"):
        return replace(bounds, grading="searched")
    return bounds if bounds.exact is None else replace(bounds, grading="exact")


def as_json(result: Any) -> dict[str, Any]:
    """A report or a ladder as plain JSON data, with the format's version."""
    return {"format": FORMAT, **json.loads(json.dumps(asdict(result)))}


def _flat(result: Result) -> dict[str, Any]:
    """A result's columns in a frame, where each pair of figures is two."""
    row = {key: value for key, value in asdict(result).items() if key not in ("name", "stakes")}
    for key, columns in _PAIRS.items():
        row |= dict(zip(columns, row.pop(key) or (), strict=False))
    return row


def as_frame(rows: list[dict[str, Any]]) -> "pandas.DataFrame":
    """A pandas table of these rows, with NaN for None."""
    import pandas

    return pandas.DataFrame([{key: math.nan if value is None else value for key, value in row.items()} for row in rows])
