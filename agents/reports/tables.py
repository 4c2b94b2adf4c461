"""Results as tables for the terminal. Names go in as `Text`, so that they are shown as typed, never read as markup.

All else is ASCII, so that a report can be printed in any locale.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, Group
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from agents.results.ladder import Ladder, LadderRow
from agents.results.report import Bounds, Estimate, Floors, Mistake, Report, Result
from agents.results.scores import Scale
from agents.results.shown import for_terminal
from duel_core.registry import GAMES, make_game
from duel_core.solution import PositionValue
from known_games.openspiel.game import PREFIX

UNVERIFIED = "unverified: nothing shows that it was made for these rules and observations"
MOST_MOVES = 16  # in a position's table, besides those that `perfect` plays
WIDTH = 80  # of a ladder, wherever it is printed
WEAKEST = 3  # held-out floors that a report draws
LONGEST_NAME, COLUMNS_A_BLOCK = 42, 9  # which fill that width
_RULE_UNDER_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def option_text(value: Any) -> str:
    """As JSON, with no more than the head of a long list."""
    if isinstance(value, list) and len(value) > 2 and len(json.dumps(value)) > 120:
        return f"[{json.dumps(value[0])} and {len(value) - 1:,} more]"
    return json.dumps(value)


def game_title(name: str, options: Mapping[str, Any]) -> str:
    """A game's name, with the options that differ from that name's."""
    usual = options if name.startswith(PREFIX) else make_game(name).options if name in GAMES else {}
    changed = [f"{key}={option_text(value)}" for key, value in options.items() if usual.get(key) != value]
    return f"{name} ({', '.join(changed)})" if changed else name


def mix_text(mix: Mapping[str, float], most: int = 3) -> str:
    """The likeliest moves of a mix."""
    if len(mix) == 1 and max(mix.values()) > 0.995:
        return next(iter(mix))
    listed = [f"{move} ({chance:.0%})" for move, chance in list(mix.items())[:most]]
    return ", ".join(listed) + (f" and {len(mix) - most} more" if len(mix) > most else "")


def score_noun(scale: Scale) -> str:
    return "payoff" if scale.stakes else "score"


def points_text(cost: float, scale: Scale) -> str:
    """A cost as people are shown it: in percentage points of the mover's chances or, with stakes, in payoff."""
    if scale.stakes:
        return f"{cost:,.3f}" if cost >= 0.001 else "under 0.001"
    points = 50 * cost
    return f"{points:.1f}" if points >= 0.1 else f"{points:.2f}" if points >= 0.01 else "under 0.01"


def cost_text(cost: float, scale: Scale) -> str:
    return f"{points_text(cost, scale)} {'in payoff' if scale.stakes else 'percentage points'}"


def frequency_text(times: float) -> str:
    if times < 1e-9:
        return "almost never"
    return f"{times:.2g} times a game" if times >= 0.1 else f"once in {float(f'{1 / times:.2g}'):,.0f} games"


def hidden_fault(mistake: Mistake) -> str:
    """An explanation, where `played` lists no move that `best` lacks."""
    unseen = mistake.played.keys() <= mistake.best.keys()
    return "The cost lies in the odds, or in moves too rare to list." if unseen else ""


def _table(first: str, *numeric: str) -> Table:
    table = Table(box=_RULE_UNDER_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column(first, overflow="fold")
    for header in numeric:
        table.add_column(header, justify="right", overflow="fold")
    return table


def _span(interval: tuple[float, float], dash: str = "-") -> str:
    return f"{interval[0]:.3f}{dash}{interval[1]:.3f}"


def estimate_text(estimate: Estimate) -> str:
    return f"about {estimate.value:.3f} (95% interval {_span(estimate.interval)})"


def bounds_text(bounds: Bounds) -> str:
    """Such as 0.270-1.000. They are rounded outwards, so that they still hold."""
    return _span(bounds.rounded())


def certainty_text(bounds: Bounds) -> str:
    return "for certain" if bounds.confidence == 1 else f"with {bounds.confidence:.0%} confidence"


def mistakes_heading(report: Report) -> str:
    return "in sampled games" if report.mistakes[0].sampled else "against its best response"


def _row(result: Result, with_exact: bool) -> list[Text | str]:
    style = "green" if result.beaten else "red" if result.interval[1] < result.scale.even else ""
    cells: list[Text | str] = [Text(result.name), *(str(n) for n in (result.wins, result.losses, result.shared))]
    cells += [Text(f"{result.score:.3f}", style), _span(result.interval, " to " if result.stakes else "-")]
    cells += [f"{result.exact:z.4f}"] if with_exact else []
    cells.append("/".join(f"{score:.2f}" for score in result.seat_scores))
    return cells + (["/".join(f"{points:.1f}" for points in result.points)] if result.points else [])


def mistake_lines(rank: int, mistake: Mistake, scale: Scale) -> list[str]:
    cost = cost_text(mistake.cost, scale)
    heading = f"{rank}. As player_{mistake.seat}: costs {cost}, {frequency_text(mistake.frequency)}"
    moves = f"played: {mix_text(mistake.played)}", f"best:   {mix_text(mistake.best)}"
    return [heading, *moves, *hidden_fault(mistake).splitlines()]


def _mistake(rank: int, mistake: Mistake, scale: Scale) -> Text:
    heading, *lines = mistake_lines(rank, mistake, scale)
    return Text.assemble("\n", (heading, "bold"), *(f"\n   {line}" for line in (*mistake.board.splitlines(), *lines)))


def weakest(floors: Floors, count: int = WEAKEST) -> list[tuple[str, float]]:
    return sorted(floors["each"].items(), key=lambda entry: -entry[1])[:count]


def _floors(floors: Floors) -> list[Text]:
    training, held, worst = floors["training"], floors["held_out"], weakest(floors)
    if held is None:
        return [Text("The held-out floors are not graded, as that needs 7x3 floors and an agent that can play on any.")]
    figures = f"Training floors: {training:.4f}. Held-out floors: {held:.4f}. Gap: {held - training:+z.4f}"
    lines = [f"   {value:.4f} on {drawing}" for drawing, value in worst]
    heading = f"\nIts weakest of the {len(floors['each'])} held-out floors:"
    return [Text(figures, "bold"), Text(heading), *map(Text, lines)]


def _no_perfect(reason: str | None) -> list[Text]:
    return [Text(f"The rung perfect is left out, as {reason}.")] if reason else []


@for_terminal.register
def report(report: Report) -> Group:
    with_exact, with_points = report.rungs[0].exact is not None, report.rungs[0].points is not None
    scale = report.scale
    table = _table(
        *("rung", "won", "lost", "shared", score_noun(scale), "95% interval"),
        *["exact"] * with_exact,
        "seat 0/1",
        *["points"] * with_points,
    )
    for result in report.rungs:
        table.add_row(*_row(result, with_exact))
    parts: list[Any] = [
        Text(f"{report.agent} on {game_title(report.game, report.options)}", "bold"),
        Text(f"{report.play} play, {report.games:,} games a rung, seed {report.seed}"),
        *[Text(UNVERIFIED, "yellow")] * (not report.verified),
        *("", table, ""),
        *_no_perfect(None if report.no_perfect == report.not_exact else report.no_perfect),
        Text(f"Highest rung beaten with confidence: {report.highest_beaten or 'none'}"),
        Text(f"Illegal moves: {report.illegal_moves:,}{' (replaced by legal ones)' if report.illegal_moves else ''}"),
    ]
    if report.unreadable_moves:
        parts.append(Text(f"Unreadable moves: {report.unreadable_moves:,} (replaced by legal ones)"))
    if report.exploitability is not None:
        scope = report.bounds.scope if report.bounds else ""
        meaning = "in payoff a game; 0 is perfect" if scale.stakes else "0 is perfect, 1 always loses"
        parts.append(Text(f"Exploitability: {report.exploitability:.4f} (exact{scope}; {meaning})", "bold"))
        parts += _floors(report.floors) if report.floors else []
    else:
        parts.append(Text(f"Exploitability: not computed exactly, as {report.not_exact}"))
        if bounds := report.bounds:
            parts.append(Text(f"Bounds on exploitability: {bounds_text(bounds)}, {certainty_text(bounds)}", "bold"))
            parts.append(Text(f"Method: {bounds.method}"))
    if report.loss_to_perfect:
        parts.append(Text(f"Estimated loss to perfect: {estimate_text(report.loss_to_perfect)},"))
        parts.append(Text("whose true value is a lower bound on exploitability"))
    if report.mistakes:
        lost = "payoff" if scale.stakes else "chances"
        parts.append(Text(f"\nCostliest mistakes {mistakes_heading(report)}, by the {lost} that they give away:"))
        parts += [_mistake(rank, mistake, scale) for rank, mistake in enumerate(report.mistakes, 1)]
    return Group(*parts)


def _cell(result: Result | None) -> str:
    return "-" if result is None else f"~{result.score:.3f}" if result.exact is None else f"{result.exact:z.3f}"


def gap_text(agent: LadderRow | Report) -> str:
    """An exact exploitability as one figure, and bounds as two."""
    if agent.exploitability is not None:
        return f"{agent.exploitability:.4f}"
    return bounds_text(agent.bounds) if agent.bounds else ""


def is_bounded(agent: LadderRow) -> bool:
    return agent.exploitability is None and agent.bounds is not None


def nash_text(agent: LadderRow, agents: Sequence[LadderRow]) -> str:
    return f"{'~' * any(each.sampled for each in agents)}{agent.nash:.2f}" if agent.nash else ""


def short_names(names: Sequence[str], most: int) -> list[str]:
    """The names, cut to fit. A long path first loses the parts that it shares with every other long one."""
    paths = {name: re.split(r"[/\\]", name) for name in names if cell_len(name) > most}
    shared = set.intersection(*map(set, paths.values())) if len(paths) > 1 else set()

    def cut(name: str) -> str:
        rest = "/".join(part for part in paths[name] if part not in shared) or name
        head, tail = rest[: most // 3], rest[most // 3 :]
        if cell_len(rest) <= most - 3:
            return f"...{rest}"
        while cell_len(f"{head}...{tail}") > most:
            tail = tail[1:]
        return f"{head}...{tail}"

    return [cut(name) if name in paths else name for name in names]


def _grid(first: str, labels: Sequence[str], columns: Mapping[str, Sequence[str]]) -> Table:
    table = _table(first, *columns)
    for label, *cells in zip(labels, *columns.values(), strict=True):
        table.add_row(Text(label), *cells)
    return table


def _ladder_tables(agents: Sequence[LadderRow], names: Sequence[str]) -> list[Table]:
    """One table if it fits, or else the standings and then the scores, a block of columns at a time."""
    numbers = [str(number + 1) for number in range(len(agents))]
    labels = [f"{number:>{len(numbers[-1])}} {name}" for number, name in zip(numbers, names, strict=True)]
    scores = {number: [_cell(agent.results[rival]) for agent in agents] for rival, number in enumerate(numbers)}
    totals = {
        "mean": [f"{'~' * agent.sampled}{agent.mean_score:.3f}" for agent in agents],
        "exploit.": [gap_text(agent) for agent in agents],
        "nash": [nash_text(agent, agents) for agent in agents],
    }
    whole = _grid("agent", labels, scores | totals)
    if Console(width=2 * WIDTH).measure(whole).maximum <= WIDTH:
        return [whole]
    blocks = (numbers[first : first + COLUMNS_A_BLOCK] for first in range(0, len(numbers), COLUMNS_A_BLOCK))
    return [
        _grid("agent", labels, totals),
        *(_grid("", numbers, {key: scores[key] for key in keys}) for keys in blocks),
    ]


def _sampling_note(ladder: Ladder) -> str:
    sampled = [r for agent in ladder.agents for r in agent.results if r and r.exact is None]
    exact = "every other figure" if any(map(is_bounded, ladder.agents)) else "every figure"
    if not sampled:
        return f"{exact.capitalize()} is exact."
    reach = max(max(r.score - r.interval[0], r.interval[1] - r.score) for r in sampled)
    rest = "; all else is exact" * any(agent.exploitability is not None for agent in ladder.agents)
    return f"~ sampled from {ladder.games:,} games a pair, each within {reach:.3f} at 95%{rest}"


def _guest_note(agent: LadderRow) -> str:
    illegal = sum(result.illegal_moves for result in agent.results if result)
    facts = [f"{agent.play} play", f"{illegal:,} illegal moves", *[UNVERIFIED] * (not agent.verified)]
    if unreadable := sum(result.unreadable_moves for result in agent.results if result):
        facts.insert(2, f"{unreadable:,} unreadable moves")
    if agent.bounds and is_bounded(agent):
        facts.append(f"exploitability {bounds_text(agent.bounds)} {certainty_text(agent.bounds)}")
        facts.append(f"method: {agent.bounds.method}")
    if loss := agent.loss_to_perfect:
        facts.append(f"loses {estimate_text(loss)} to perfect, a lower bound on exploitability")
    return f"{agent.name}: {'; '.join(facts)}"


@for_terminal.register
def ladder(ladder: Ladder) -> Constrain:
    names = short_names([agent.name for agent in ladder.agents], LONGEST_NAME)
    title, noun = game_title(ladder.game, ladder.options), score_noun(ladder.scale)
    parts: list[Any] = [Text(f"{title}: each row's {noun} against each column", "bold")]
    for table in _ladder_tables(ladder.agents, names):
        parts += ["", table]
    parts += ["", Text("nash is the agent's weight in an equilibrium of this table.")]
    parts += [Text("Two figures under exploit. are its bounds.")] * any(map(is_bounded, ladder.agents))
    parts += [Text(_sampling_note(ladder)), *_no_perfect(ladder.no_perfect)]
    scopes = {agent.bounds.scope for agent in ladder.agents if agent.bounds} - {""}
    parts += [Text(f"Exploitability is the mean{scope}.") for scope in scopes]
    for number, (agent, name) in enumerate(zip(ladder.agents, names, strict=True), 1):
        if agent.play != "scripted":
            unclear = name != agent.name or names.count(name) > 1
            parts.append(Text(f"{number} is " * unclear + _guest_note(agent)))
    return Constrain(Group(*parts), WIDTH)


def position(position: PositionValue) -> Group:
    parts: list[Any] = []
    for seat, moves in enumerate(position.moves):
        if moves:
            table = _table(f"player_{seat}'s move", "its value", "perfect plays it")
            ranked = sorted(moves, key=lambda move: (-round(move.value, 7), -move.probability))
            shown = [move for rank, move in enumerate(ranked) if rank < MOST_MOVES or move.probability]
            for move in shown:
                table.add_row(move.name, f"{move.value:+.6f}", f"{move.probability:.1%}" if move.probability else "")
            parts += ["", table]
            if rest := len(ranked) - len(shown):
                parts.append(Text(f"and {rest} more, down to {ranked[-1].value:+.6f}; --json lists them all"))
    return Group(*parts)
