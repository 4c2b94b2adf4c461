"""One table, and its renderers for the terminal, HTML, LaTeX and CSV.

A result's summary is a list of blocks, each a table or a line. Every renderer shows their text as it is, and never
reads it as markup.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import rich.table
import rich.text
from markupsafe import Markup, escape
from rich.box import Box
from rich.console import Console, ConsoleOptions, Group, RenderResult

T = TypeVar("T")

_TERMINAL_STYLES = {"plain": "", "bold": "bold", "good": "green", "bad": "red", "warning": "yellow"}
_LATEX_WIDTH = 72  # the characters of a table that fit an article's line; a wider one is set tighter
_RULE_UNDER_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_BETWEEN_NUMBERS = re.compile(r"(\d-|bounds |\d (?=\())")
_RANGE = re.compile(r"(\.\d+)-(?=\d+\.\d)")


@dataclass(frozen=True)
class Text:
    """A line or a cell with a style. A cell's `details` are smaller lines under it."""

    text: str
    style: Literal["plain", "bold", "good", "bad", "warning"] = "plain"
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first column holds names, and the others figures."""

    header: Sequence[str | Text]
    rows: Sequence[Sequence[str | Text]]

    @classmethod
    def of(cls, items: Iterable[T], columns: Mapping[str, Callable[[T], str | Text]]) -> "Table":
        """Return a table with a row for each item. `columns` maps each heading to the function that fills its cells."""
        return cls(list(columns), [[cell(item) for cell in columns.values()] for item in items])

    def split(self, most_columns: int) -> list["Table"]:
        """Return tables that share out the columns of figures. Each repeats the column of names."""
        parts = []
        for first in range(1, len(self.header), most_columns):
            header, *rows = ([row[0], *row[first : first + most_columns]] for row in (self.header, *self.rows))
            parts.append(Table(header, rows))
        return parts

    def width(self) -> int:
        """Return the characters that the table takes in a terminal, if no cell is broken."""
        return Console(width=10_000).measure(_rich_table(self, break_cells=False)).maximum

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield _rich_table(self, break_cells=self.width() > options.max_width)


Block = str | Text | Table


def _styled(text: str | Text) -> Text:
    return Text(text) if isinstance(text, str) else text


def terminal(blocks: Iterable[Block]) -> Group:
    """Return the blocks in the form that Rich prints."""
    return Group(*(block if isinstance(block, Table) else _rich_text(block) for block in blocks))


def _rich_text(text: str | Text, break_cells: bool = False) -> rich.text.Text:
    """Return a line or a cell for Rich. Control characters, which could steer a terminal, are spelled out."""
    text = _styled(text)
    shown = "\n".join([text.text, *text.details])
    shown = _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], shown)
    if break_cells:  # between two numbers, as Rich would break a cell within one
        shown = _BETWEEN_NUMBERS.sub("\\1\n", shown)
    return rich.text.Text(shown, _TERMINAL_STYLES[text.style])


def _rich_table(table: Table, break_cells: bool) -> rich.table.Table:
    drawn = rich.table.Table(box=_RULE_UNDER_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for column, heading in enumerate(table.header):
        drawn.add_column(_rich_text(heading), justify="right" if column else "left", overflow="fold")
    for name, *figures in table.rows:
        drawn.add_row(_rich_text(name), *(_rich_text(cell, break_cells) for cell in figures))
    return drawn


def html(*blocks: Block) -> Markup:
    """Return the blocks as HTML, for a page or a notebook."""
    parts = [_html_table(block) if isinstance(block, Table) else f"<div>{_html_text(block)}</div>" for block in blocks]
    return Markup("".join(parts))


def _html_text(text: str | Text, is_figure: bool = False) -> str:
    text = _styled(text)
    lines = [_RANGE.sub(r"\1–", line) if is_figure else line for line in (text.text, *text.details)]
    main, *details = map(escape, lines)
    if text.style != "plain":
        main = Markup('<strong class="{}">{}</strong>').format(text.style, main)
    return str(main) + "".join(f"<br><small>{line}</small>" for line in details)


def _html_table(table: Table) -> str:
    header = "".join(f"<th>{_html_text(heading)}</th>" for heading in table.header)
    rows = []
    for name, *figures in table.rows:
        cells = "".join(f"<td>{_html_text(cell, is_figure=True)}</td>" for cell in figures)
        rows.append(f'<tr><th scope="row" style="text-align: left">{_html_text(name)}</th>{cells}</tr>')
    parts = f"<thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody>"
    return f'<div class="scroll" tabindex="0"><table style="white-space: nowrap">{parts}</table></div>'


def latex(table: Table, caption: str) -> str:
    """Return a LaTeX file that holds the table. It needs no package."""
    lines = [
        r"% Use it with \input, or compile it by itself. It takes the rules of booktabs, if that is loaded.",
        r"\ifdefined\section\else\documentclass{article}\def\tablealone{}\begin{document}\fi",
        r"\begin{table}",
        r"\centering",
        r"\providecommand\toprule\hline \providecommand\midrule\hline \providecommand\bottomrule\hline",
        rf"\caption{{{latex_text(caption)}}}",
        r"\smallskip\small\setlength\tabcolsep{3pt}" if table.width() > _LATEX_WIDTH else r"\smallskip",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        _latex_row(table.header),
        r"\midrule",
        *map(_latex_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
        r"\ifdefined\tablealone\def\tablealone{\end{document}}\expandafter\tablealone\fi",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(row: Sequence[str | Text]) -> str:
    """Return a row. Its name is in braces, as the last row's `\\\\` would take a `[` or a `*` for its own."""
    name, *figures = map(_latex_cell, row)
    dashed = ["--" if cell == "-" else _RANGE.sub(r"\1--", cell) for cell in figures]
    return " & ".join([f"{{{name}}}", *dashed]) + r" \\"


def _latex_cell(cell: str | Text) -> str:
    cell = _styled(cell)
    main = latex_text(cell.text)
    if cell.style == "bold":
        main = rf"\textbf{{{main}}}"
    if not cell.details:
        return main
    details = "".join(rf"\\{{\scriptsize {latex_text(line)}}}" for line in cell.details)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{main}{details}\end{{tabular}}"


_SYMBOL_NAMES = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_SYMBOL_NAMES |= {"`": "asciigrave", "–": "endash", "—": "emdash", "×": "times", "±": "pm"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX_ESCAPES = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    **{symbol: f"\\text{name}{{}}" for symbol, name in _SYMBOL_NAMES.items()},
    **{letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)},
    **{'"': '\\texttt{"}', "ß": "\\ss{}", "ø": "\\o{}", "æ": "\\ae{}", "ł": "\\l{}"},
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_text(text: str) -> str:
    """Return ASCII that LaTeX typesets as this text. A character that plain LaTeX lacks is shown by its code point."""
    one_line = unicodedata.normalize("NFC", " ".join(text.split()))
    escaped = "".join(map(_latex_character, one_line))
    return re.sub("-(?=-)", "-{}", escaped)  # LaTeX would join two hyphens into a dash


def _latex_character(character: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", character))
    if len(marks) == 1 and base.isascii() and marks[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{base}}}"
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    return character if " " <= character <= "~" else f"(U+{ord(character):04X})"


def csv_text(header: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
    """Return the `header` columns of the records as CSV, with their figures unrounded.

    Text that does not begin with a letter gets a leading ', as a spreadsheet could take it for a formula or a number.
    """

    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value and not value[0].isalpha() else value

    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([guarded(record[key]) for key in header] for record in records)
    return file.getvalue()
