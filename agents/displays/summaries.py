"""The tables and lines that sum up a report, a ladder and a position. Every display of these starts here."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from rich.console import RenderableType
from rich.constrain import Constrain

from agents.displays import tables, wording
from agents.displays.tables import Block, Table, Text
from agents.reports.ladder import Ladder, LadderRow
from agents.reports.results import Floors, Report, Result
from agents.reports.shown import for_terminal
from duel_core.solution import PositionValue

MOST_MOVES = 16  # in a position's table, besides those that `perfect` plays
LADDER_WIDTH = 80  # characters, wherever a ladder is printed
LONGEST_NAME = 42  # which fills that width beside an agent's totals
MOST_SCORE_COLUMNS = 9  # which fill it too


def rungs_table(report: Report) -> Table:
    """Return a report's table of matches. A column that is added here shows in the terminal, notebook and page."""
    between = " to " if report.scale.stakes else "-"  # a hyphen would look like the sign of a payoff
    columns: dict[str, Callable[[Result], str | Text]] = {
        "rung": lambda result: result.name,
        "won": lambda result: str(result.wins),
        "lost": lambda result: str(result.losses),
        "shared": lambda result: str(result.shared),
        wording.score_noun(report.scale): lambda result: Text(f"{result.score:z.3f}", verdict(result)),
        "95% interval": lambda result: wording.interval_text(result.interval, between),
    }
    if report.rungs[0].exact is not None:
        columns["exact"] = lambda result: f"{result.exact:z.4f}"
    columns["seat 0/1"] = lambda result: "/".join(f"{score:.2f}" for score in result.seat_scores)
    if report.rungs[0].points is not None:
        columns["points"] = lambda result: "/".join(f"{points:.1f}" for points in result.points or ())
    return Table.of(report.rungs, columns)


def verdict(result: Result) -> Literal["good", "bad", "plain"]:
    """Return a match's style. It is bad if its whole interval lies below an even score, and any exact score too."""
    if result.beaten:
        return "good"
    return "bad" if max(result.interval[1], result.best) < result.scale.even else "plain"


def report_summary(report: Report) -> Iterator[Block]:
    """Yield all that is printed of a report but its mistakes, whose boards each display draws in its own way."""
    yield Text(f"{report.agent} on {wording.game_title(report.game, report.options)}", "bold")
    yield f"{report.play} play, {report.games:,} games a rung, seed {report.seed}"
    if not report.verified:
        yield Text(wording.UNVERIFIED, "warning")
    yield from ("", rungs_table(report), "")
    if report.no_perfect and report.no_perfect != report.not_exact:
        yield f"The rung perfect is left out, as {report.no_perfect}."
    yield f"Highest rung beaten with confidence: {report.highest_beaten or 'none'}"
    yield f"Illegal moves: {report.illegal_moves:,}{' (replaced by legal ones)' if report.illegal_moves else ''}"
    if report.unreadable_moves:
        yield f"Unreadable moves: {report.unreadable_moves:,} (replaced by legal ones)"
    yield from _exploitability_lines(report)


def _exploitability_lines(report: Report) -> Iterator[Block]:
    bounds = report.bounds
    if report.exploitability is not None:
        scope = bounds.scope if bounds else ""
        meaning = "in payoff a game; 0 is perfect" if report.scale.stakes else "0 is perfect, 1 always loses"
        yield Text(f"Exploitability: {wording.exploitability_text(report)} (exact{scope}; {meaning})", "bold")
        if report.floors:
            yield from _floor_lines(report.floors)
    else:
        yield f"Exploitability: not computed exactly, as {report.not_exact}"
        if bounds:
            figures = f"{wording.bounds_text(bounds)}, {wording.certainty_text(bounds)}"
            yield Text(f"Bounds on exploitability: {figures}", "bold")
            yield f"Method: {bounds.method}"
    if report.loss_to_perfect:
        yield f"Estimated loss to perfect: {wording.estimate_text(report.loss_to_perfect)},"
        yield "whose true value is a lower bound on exploitability"


def _floor_lines(floors: Floors) -> Iterator[Block]:
    training, held_out = floors["training"], floors["held_out"]
    if held_out is None:
        yield "The held-out floors are not graded, as that needs 7x3 floors and an agent that can play on any."
        return
    means = f"Training floors: {wording.exact_text(training)}. Held-out floors: {wording.exact_text(held_out)}"
    yield Text(f"{means}. Gap: {held_out - training:+z.4f}", "bold")
    yield f"\nIts weakest of the {len(floors['each'])} held-out floors:"
    for drawing, exploitability in weakest_floors(floors, 3):
        yield f"   {wording.exact_text(exploitability)} on {drawing}"


def weakest_floors(floors: Floors, count: int) -> list[tuple[str, float]]:
    """Return the drawing and the exploitability of the held-out floors on which an agent is most exploitable."""
    return sorted(floors["each"].items(), key=lambda floor: -floor[1])[:count]


def _mistakes_as_text(report: Report) -> Iterator[Block]:
    if report.mistakes:
        lost = "payoff" if report.scale.stakes else "chances"
        yield f"\nCostliest mistakes {wording.mistakes_source(report)}, by the {lost} that they give away:"
    for rank, mistake in enumerate(report.mistakes, 1):
        heading, *lines = wording.mistake_lines(rank, mistake, report.scale)
        yield from ("", Text(heading, "bold"))
        yield from (f"   {line}" for line in (*mistake.board.splitlines(), *lines))


def ladder_summary(ladder: Ladder) -> Iterator[Block]:
    """Yield a ladder's tables, and the notes that explain them."""
    names = wording.short_names([agent.name for agent in ladder.agents], LONGEST_NAME)
    title = wording.game_title(ladder.game, ladder.options)
    yield Text(f"{title}: each row's {wording.score_noun(ladder.scale)} against each column", "bold")
    for table in _ladder_tables(ladder, names):
        yield from ("", table)
    yield from ("", "nash is the agent's weight in an equilibrium of this table.")
    if has_only_bounds(ladder):
        yield "Two figures under exploit. are its bounds."
    yield _sampling_note(ladder)
    if ladder.no_perfect:
        yield f"The rung perfect is left out, as {ladder.no_perfect}."
    for scope in sorted({agent.bounds.scope for agent in ladder.agents if agent.bounds} - {""}):
        yield f"Exploitability is the mean{scope}."
    for number, (agent, name) in enumerate(zip(ladder.agents, names, strict=True), 1):
        if agent.play != "scripted":
            note = f"{agent.name}: {'; '.join(_facts_about(agent))}"
            is_ambiguous = name != agent.name or names.count(name) > 1
            yield f"{number} is {note}" if is_ambiguous else note


def has_only_bounds(ladder: Ladder) -> bool:
    """Return whether any agent of a ladder has bounds on its exploitability, and no exact figure."""
    return any(agent.exploitability is None and agent.bounds for agent in ladder.agents)


def _ladder_tables(ladder: Ladder, names: Sequence[str]) -> list[Table]:
    """Return one table if that fits the width; or else the totals, and then the scores a few columns at a time."""
    numbers = [str(number) for number in range(1, len(names) + 1)]
    total_columns = ["mean", "exploit.", "nash"]
    whole_rows, total_rows, score_rows = [], [], []
    for number, name, agent in zip(numbers, names, ladder.agents, strict=True):
        label = f"{number:>{len(numbers[-1])}} {name}"
        scores = [wording.score_text(result) for result in agent.results]
        mean = wording.marked(f"{agent.mean_score:z.3f}", agent.sampled)
        totals = [mean, wording.exploitability_text(agent), wording.nash_text(agent, ladder)]
        whole_rows.append([label, *scores, *totals])
        total_rows.append([label, *totals])
        score_rows.append([number, *scores])
    whole = Table(["agent", *numbers, *total_columns], whole_rows)
    if whole.width() <= LADDER_WIDTH:
        return [whole]
    return [Table(["agent", *total_columns], total_rows), *Table(["", *numbers], score_rows).split(MOST_SCORE_COLUMNS)]


def _sampling_note(ladder: Ladder) -> str:
    sampled = [result for agent in ladder.agents for result in agent.results if result and result.exact is None]
    if not sampled:
        return "Every other figure is exact." if has_only_bounds(ladder) else "Every figure is exact."
    margin = max(abs(end - result.score) for result in sampled for end in result.interval)
    note = f"~ sampled from {ladder.games:,} games a pair, each within {margin:.3f} at 95%"
    if any(agent.exploitability is not None for agent in ladder.agents):
        note += "; all else is exact"
    return note


def _facts_about(agent: LadderRow) -> Iterator[str]:
    """Yield what a ladder's table does not show of an agent."""
    results = [result for result in agent.results if result]
    yield f"{agent.play} play"
    yield f"{sum(result.illegal_moves for result in results):,} illegal moves"
    if unreadable := sum(result.unreadable_moves for result in results):
        yield f"{unreadable:,} unreadable moves"
    if not agent.verified:
        yield wording.UNVERIFIED
    if agent.bounds and agent.exploitability is None:
        yield f"exploitability {wording.bounds_text(agent.bounds)} {wording.certainty_text(agent.bounds)}"
        yield f"method: {agent.bounds.method}"
    if agent.loss_to_perfect:
        yield f"loses {wording.estimate_text(agent.loss_to_perfect)} to perfect, a lower bound on exploitability"


def position(solved: PositionValue) -> RenderableType:
    """Return for the terminal a table of each mover's best moves in a solved position."""
    blocks: list[Block] = []
    for seat, moves in enumerate(solved.moves):
        if not moves:
            continue
        ranked = sorted(moves, key=lambda move: (-round(move.value, 7), -move.probability))
        rows = [
            [move.name, f"{move.value:+.6f}", f"{move.probability:.1%}" if move.probability else ""]
            for rank, move in enumerate(ranked)
            if rank < MOST_MOVES or move.probability
        ]
        blocks += ["", Table([f"player_{seat}'s move", "its value", "perfect plays it"], rows)]
        if len(rows) < len(ranked):
            blocks.append(f"and {len(ranked) - len(rows)} more, down to {ranked[-1].value:+.6f}; --json lists them all")
    return tables.terminal(blocks)


@for_terminal.register
def _report_for_terminal(report: Report) -> RenderableType:
    return tables.terminal([*report_summary(report), *_mistakes_as_text(report)])


@for_terminal.register
def _ladder_for_terminal(ladder: Ladder) -> RenderableType:
    return Constrain(tables.terminal(ladder_summary(ladder)), LADDER_WIDTH)
