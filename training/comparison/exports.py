"""A comparison for other programs: as CSV, as a LaTeX table, and as settings that `duel compare` reads."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

from training.comparison import tables

if TYPE_CHECKING:
    from training.comparison.results import Comparison

TEXT, JSON, TABLE, CURVES, LATEX = "results.txt", "results.json", "results.csv", "curves.csv", "results.tex"
STANDINGS, PAGE, FIGURES, WINNERS = "standings.csv", "report.html", "figures", "winners.toml"
FILES = (TEXT, JSON, TABLE, CURVES, LATEX, STANDINGS, PAGE, FIGURES)
SUPERSEDED = "superseded"  # the folder that keeps whatever is replaced
SETTINGS_FORMAT = 1

GRADES = ("moves", "cpu_seconds", "exploitability", "low", "high")

_SIGNS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_SIGNS |= {"`": "asciigrave", "–": "endash", "—": "emdash", "×": "times", "±": "pm"}
_ESCAPES = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {sign: f"\\text{name}{{}}" for sign, name in _SIGNS.items()}
_ESCAPES |= {'"': '\\texttt{"}', "ß": "\\ss{}", "ø": "\\o{}", "æ": "\\ae{}", "ł": "\\l{}"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_ESCAPES |= {
    unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('mbd', 'md')}"): f"$\\{name}$" for name in _GREEK.split()
}


def grades(comparison: Comparison) -> tuple[str, ...]:
    return GRADES + ("held_out",) * comparison.has_held_out


def run_columns(comparison: Comparison) -> tuple[str, ...]:
    return "algorithm", "seed", *grades(comparison), "error", "resumed"


def standings_csv(comparison: Comparison) -> bytes:
    rows, more = [], comparison.has_held_out
    for each in comparison.ranked:
        low, high, interval = astuple(each.bounds) if each.bounds else (None, None, None)
        ends, rank = interval or (None, None), comparison.ranks.get(each.name)
        figures = each.median, low, high, *ends, each.confidence, *[each.held_out] * more
        rows.append((each.name, rank, len(each.finished), *figures, each.failures, each.resumed))
    header = "algorithm", "rank", "seeds", "median", "low", "high", "interval_low", "interval_high", "confidence"
    return _csv(header + ("held_out",) * more + ("failed", "resumed"), rows)


def run_rows(comparison: Comparison) -> list[tuple[Any, ...]]:
    """Under `run_columns`."""
    return [
        (each.name, run.seed, *(getattr(run, key) for key in grades(comparison)), run.error, run.resumed)
        for each in comparison.algorithms
        for run in each.runs
    ]


def runs_csv(comparison: Comparison) -> bytes:
    return _csv(run_columns(comparison), run_rows(comparison))


def curves_csv(comparison: Comparison) -> bytes:
    rows = (
        (each.name, run.seed, *(getattr(point, key) for key in grades(comparison)))
        for each in comparison.algorithms
        for run in each.runs
        for point in run.curve
    )
    return _csv(("algorithm", "seed", *grades(comparison)), rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A spreadsheet could take text that does not begin with a letter for a formula or a number, so it gets a '."""
    text = io.StringIO()
    kept = ([f"'{cell}" if isinstance(cell, str) and not cell[:1].isalpha() else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *kept])
    return text.getvalue().encode(errors="replace")


def as_latex(text: str) -> str:
    """In ASCII, with no need of a package. A character that plain LaTeX lacks is shown by its code point."""

    def escaped(letter: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if len(marks) == 1 and base.isascii() and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
        return _ESCAPES.get(letter, letter if " " <= letter <= "~" else f"(U+{ord(letter):04X})")

    text = "".join(map(escaped, unicodedata.normalize("NFC", " ".join(text.split()))))
    return text.replace("--", "-{}-").replace("--", "-{}-")


def latex(comparison: Comparison) -> bytes:
    """The standings. A name is in braces, as `\\\\` would take a `[` or a `*` that begins the next row."""
    rows, more = [], comparison.has_held_out
    for each in comparison.ranked:
        every = tables.cells(comparison, each)
        cells = [as_latex(cell).replace("-", "--") for cell in every[:5] + every[-1:] * more]
        rows.append(" & ".join([f"{{{as_latex(each.name)}}}", *cells]) + r" \\")
    title = f"Exploitability on {tables.title(comparison)}, with a budget of {tables.budget(comparison)} a run."
    caption = " ".join([title, *tables.notes(comparison)])
    lines = [
        r"% Use it with \input, or compile it by itself. It takes the rules of booktabs, if that is loaded.",
        r"\ifdefined\section\else\documentclass{article}\def\tablealone{}\begin{document}\fi",
        r"\begin{table}",
        r"\centering",
        r"\providecommand\toprule\hline \providecommand\midrule\hline \providecommand\bottomrule\hline",
        rf"\caption{{{as_latex(caption)}}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{lrrrrr{'r' * more}}}",
        r"\toprule",
        rf"Algorithm & Rank & Exploitability & Interval & Confidence & Seeds{' & Held out' * more} \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
        r"\ifdefined\tablealone\def\tablealone{\end{document}}\expandafter\tablealone\fi",
    ]
    return "\n".join([*lines, ""]).encode()


def settings_file(command: str, algorithms: Sequence[Mapping[str, Any]]) -> bytes:
    """TOML has no None, so such a setting is left to its default."""
    import tomli_w

    given = [{key: value for key, value in each.items() if value is not None} for each in algorithms]
    text = tomli_w.dumps({"format": SETTINGS_FORMAT, "command": command, "algorithms": given})
    text = re.sub(r"\[\n([-+.\de,\s]+),\n\]", lambda numbers: f"[{' '.join(numbers[1].split())}]", text)  # on one line
    return text.encode(errors="replace")
