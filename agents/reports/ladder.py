"""The results of a ladder, as data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents.reports.results import Bounds, Estimate, Manner, Result, as_frame, as_json
from agents.reports.scores import Scale
from agents.reports.shown import Shown

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class LadderRow:
    """One agent of a ladder.

    Attributes:
        name: The agent's.
        play: How it chooses its moves, as in a `Report`.
        verified: Whether a checkpoint shows that it was made for these rules.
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
    mean_score: float
    exploitability: float | None
    loss_to_perfect: Estimate | None
    results: tuple[Result | None, ...]
    bounds: Bounds | None = None
    nash: float = 0.0

    @property
    def sampled(self) -> bool:
        """Whether any score in `mean_score` is a sampled one."""
        return any(result is not None and result.exact is None for result in self.results)


@dataclass(frozen=True)
class Ladder(Shown):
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
    games: int
    agents: tuple[LadderRow, ...]
    no_perfect: str | None = None

    @property
    def scale(self) -> Scale:
        return next(result for result in self.agents[0].results if result).scale

    def to_dict(self) -> dict[str, Any]:
        """The ladder as plain JSON data."""
        return as_json(self)

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas table with a row for each agent. `score/NAME` is its score against NAME, exact where it can be."""
        names = [agent.name for agent in self.agents]
        rivals = [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
        rows = []
        for agent in self.agents:
            row = {
                "agent": agent.name,
                **{key: getattr(agent, key) for key in ("play", "verified", "mean_score", "sampled", "exploitability")},
                "exploitability_low": agent.bounds and agent.bounds.low,
                "exploitability_high": agent.bounds and agent.bounds.high,
                "nash": agent.nash,
            }
            for name, result in zip(rivals, agent.results, strict=True):
                row[f"score/{name}"] = result.best if result else None
            rows.append(row)
        return as_frame(rows)

    def __repr__(self) -> str:
        return f"<Ladder of {self.game}: {', '.join(agent.name for agent in self.agents)}>"
