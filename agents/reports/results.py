"""The results of an evaluation and of a ladder, as data, and to and from JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from msgspec import Meta

from agents.reports import tables
from agents.reports.intervals import score_interval
from agents.reports.scores import Scale
from duel_core.engine.replay import Replay
from duel_core.game import PERFECT
from duel_core.io import inputs, stored

if TYPE_CHECKING:
    import pandas

    from agents.grading.match import Match

FORMAT = 1
BY_RESPONSE = "an exact best response"
BY_REGRETS = "its regrets against perfect"
_PAIRS = {
    "interval": ("low", "high"),
    "seat_scores": ("as_player_0", "as_player_1"),
    "points": ("points", "rival_points"),
}

Manner = Literal["sampled", "greedy", "deterministic", "scripted"]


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
    interval: tuple[float, float]  # 95%
    exact: float | None
    seat_scores: tuple[float, float]  # as player_0, and as player_1
    points: tuple[float, float] | None  # the means, own and the rival's, in a game that has points
    illegal_moves: int
    unreadable_moves: int = 0  # a text player's replies that gave no move
    stakes: float | None = None  # the largest payoff, in a game that has stakes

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
        results, games, order = match.results * (1 - 2 * side), len(match.results), (side, 1 - side)
        wins, losses = int((results > 0).sum()), int((results < 0).sum())
        first, second = (scale.score(results[parity::2].mean()) for parity in order)
        points = None if match.points is None else tuple((match.points[list(order)] / games).tolist())
        return cls(
            *(rival, wins, losses, games - wins - losses, scale.mean(results), scale.interval(results), exact),
            *((first, second), points, match.illegal[side], match.unreadable[side], scale.stakes),
        )


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]  # 95%


@dataclass(frozen=True)
class Bounds:
    """What is known of an agent's exploitability.

    Attributes:
        low: It is at least this.
        high: It is at most this. The two are equal where it is exact.
        confidence: With which they hold. It is 1 where nothing was sampled.
        method: How they were found, in words.
    """

    low: float
    high: float
    confidence: float  # 1 where nothing was sampled
    method: str

    @property
    def exact(self) -> float | None:
        return self.low if self.low == self.high and self.confidence == 1 else None

    @property
    def scope(self) -> str:
        """Where an exact figure holds, as in " on each of the 20 floors"; or nothing, if in the whole game."""
        return self.method.removeprefix(BY_RESPONSE) if self.method.startswith(BY_RESPONSE) else ""

    @classmethod
    def exactly(cls, value: float) -> "Bounds":
        return cls(value, value, 1.0, BY_RESPONSE)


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
    board: str  # the view as text
    seat: int
    played: dict[str, float]  # probabilities by move
    best: dict[str, float]  # those of `perfect`
    cost: float  # in payoff, each time
    frequency: float  # times a game, against the agent's best response or exploiter
    sampled: bool = False  # whether `played`, `cost` and `frequency` were counted in games


class Floors(TypedDict):
    """On drawn floors: the mean exact exploitability over a fixed sample of up to 128 floors from each set."""

    training: float
    held_out: float | None  # None for floors of another size, or an agent that plays only on its game's
    each: dict[str, float]  # each held-out floor's own, by its drawing


@dataclass(frozen=True)
class Report:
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
    version: int  # the env's
    options: dict[str, Any]
    agent: str
    play: Manner
    verified: bool  # as `Agent.verified`
    seed: int
    games: int  # against each rung
    rungs: Annotated[tuple[Result, ...], Meta(min_length=1)]
    illegal_moves: int
    highest_beaten: str | None  # the highest rung that is `Result.beaten`
    exploitability: float | None
    loss_to_perfect: Estimate | None  # a lower bound on exploitability, where that is None
    mistakes: tuple[Mistake, ...]
    not_exact: str | None  # why `exploitability` is None
    # A game "won", "lost" and "shared", each against the highest rung that gave one. They are not part of the JSON.
    replays: dict[str, Replay] = field(default_factory=dict, compare=False, repr=False)
    bounds: Bounds | None = None  # on exploitability, wherever the game can be solved or an exploiter was trained
    unreadable_moves: int = 0
    floors: Floors | None = None
    no_perfect: str | None = None

    @property
    def scale(self) -> Scale:
        return self.rungs[0].scale

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON data, without its replays."""
        data = _plain(replace(self, replays={}))
        del data["replays"]
        for rung in data["rungs"]:
            for key in ("unreadable_moves", "stakes"):
                if not rung[key]:  # so that a stored report's rungs come back as they were
                    del rung[key]
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Report":
        """Read a report back.

        Args:
            data: What `to_dict` gave, in this or any earlier release.
        """
        stored.format_version(inputs.fields(data, "a report", ("format",)), "the report", FORMAT)
        for rung in inputs.items(data.get("rungs", ()), "rungs"):
            inputs.fields(rung, "a result", [part.name for part in fields(Result) if part.default is MISSING])
        report = stored.convert({**data, "replays": {}}, cls, "the report")
        if "bounds" in data:
            return report
        if report.exploitability is not None:
            return replace(report, bounds=Bounds.exactly(report.exploitability))
        loss = report.loss_to_perfect
        return replace(report, bounds=Bounds(loss.interval[0], 1.0, 0.95, BY_REGRETS) if loss else None)

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas table with a row for each rung. Each pair of figures in a `Result` becomes two columns."""
        rows = [
            {"agent": self.agent, "rung": result.name, **_flat(result), "exploitability": self.exploitability}
            for result in self.rungs
        ]
        return _frame(rows)

    def __repr__(self) -> str:
        gap = tables.gap_text(self)
        return f"<Report of {self.agent} on {self.game}: exploitability {gap or 'not computed'}>"

    def _repr_html_(self) -> str:
        from agents.reports import notebook  # which loads matplotlib

        return notebook.report(self)

    def __rich__(self) -> Any:
        return tables.report(self)

    def __str__(self) -> str:
        return tables.as_text(self)


@dataclass(frozen=True)
class LadderRow:
    """One agent of a ladder.

    Attributes:
        name: The agent's.
        play: As in a `Report`.
        verified: Likewise.
        mean_score: Over its rivals: exact scores where there are any, and sampled ones elsewhere.
        exploitability: The exact figure, or None.
        loss_to_perfect: As in a `Report`.
        results: A `Result` against each of the ladder's agents, and None against itself.
        bounds: On its exploitability.
        nash: Its weight in an equilibrium of the table: a mix of the agents that none of them beats.
    """

    name: str
    play: Manner
    verified: bool
    mean_score: float  # over its rivals: exact scores where there are any, and sampled ones elsewhere
    exploitability: float | None
    loss_to_perfect: Estimate | None
    results: tuple[Result | None, ...]  # against each of the ladder's agents, and None against itself
    bounds: Bounds | None = None
    nash: float = 0.0  # its weight in an equilibrium of the table

    @property
    def sampled(self) -> bool:
        """Whether any score in `mean_score` is a sampled one."""
        return any(result is not None and result.exact is None for result in self.results)


@dataclass(frozen=True)
class Ladder:
    """Everyone against everyone. It prints as a table, and a notebook shows its heat map too.

    Attributes:
        game: The game's name.
        version: The env's version.
        options: The rule options, in full.
        seed: The ladder's.
        games: How many each pair played.
        agents: A `LadderRow` for each rung, weakest first, and then for each agent.
        no_perfect: Why the rung `perfect` cannot play, or None.
    """

    game: str
    version: int
    options: dict[str, Any]
    seed: int
    games: int  # for each pair
    agents: tuple[LadderRow, ...]
    no_perfect: str | None = None

    @property
    def scale(self) -> Scale:
        return next(result for result in self.agents[0].results if result).scale

    def to_dict(self) -> dict[str, Any]:
        """The ladder as plain JSON data."""
        return _plain(self)

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas table with a row for each agent. `score/NAME` is its score against NAME, exact where it can be."""
        names = [agent.name for agent in self.agents]
        rivals = [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
        rows = []
        for agent in self.agents:
            row = {key: getattr(agent, key) for key in ("play", "verified", "mean_score", "sampled", "exploitability")}
            row |= {f"exploitability_{end}": getattr(agent.bounds, end, None) for end in ("low", "high")}
            scores = {
                f"score/{name}": result and result.best for name, result in zip(rivals, agent.results, strict=True)
            }
            rows.append({"agent": agent.name, **row, "nash": agent.nash, **scores})
        return _frame(rows)

    def __repr__(self) -> str:
        return f"<Ladder of {self.game}: {', '.join(agent.name for agent in self.agents)}>"

    def _repr_html_(self) -> str:
        from agents.reports import notebook

        return notebook.ladder(self)

    def __rich__(self) -> Any:
        return tables.ladder(self)

    def __str__(self) -> str:
        return tables.as_text(self)


def _plain(result: Any) -> dict[str, Any]:
    return {"format": FORMAT, **json.loads(json.dumps(asdict(result)))}


def _flat(result: Result) -> dict[str, Any]:
    row = {key: value for key, value in asdict(result).items() if key not in ("name", "stakes")}
    for key, columns in _PAIRS.items():
        row |= dict(zip(columns, row.pop(key) or (), strict=False))
    return row


def _frame(rows: list[dict[str, Any]]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame([{key: math.nan if value is None else value for key, value in row.items()} for row in rows])
