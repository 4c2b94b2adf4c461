"""The statistics, tables, figures and page, on made-up runs."""

import csv
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from made_up import comparison, run, standing

from agents.reports import charts
from training.comparison import exports, figures, tables
from training.comparison.results import Comparison, RunResult, Standing
from training.comparison.statistics import median_interval

ODD = "=<b>x</b> [red] $a$"


@pytest.fixture(scope="module")
def mixed():
    return comparison(
        standing("mixture", [0.015, 0.03, 0.045], bounded=True),
        standing(ODD, [0.3, None, 0.1]),
        standing("good", [0.02, 0.04, 0.01], pace=2),
        standing("broken", [None, None, None]),
    )


@pytest.mark.parametrize("seeds", range(2, 13))
def test_an_interval_holds_the_median_as_often_as_it_says(seeds):
    each = standing("some", [0.01 * (1 + seed) for seed in range(seeds)])
    first, last = (round(100 * end) for end in each.interval)  # their places among the runs
    holds = np.mean([first <= sum(below) < last for below in product((0, 1), repeat=seeds)])
    assert each.confidence == pytest.approx(holds) and (holds >= 0.95) == (seeds >= 6)
    assert f" {int(1000 * holds) / 10:g}% " in str(comparison(each))


def test_one_seed_has_no_interval_and_many_have_one_within_their_range():
    assert standing("one", [0.1]).interval is None
    assert "One seed gives no interval" in str(comparison(standing("one", [0.1])))
    low, high = median_interval(np.arange(41.0), np.arange(41.0))
    assert (low, high) == (13, 27)  # the 14th and the 28th, as in the tables of the sign test


def test_bounds_are_never_ranked_or_given_as_a_median(mixed):
    assert [each.name for each in mixed.ranked] == ["good", "mixture", ODD, "broken"]
    assert [tables.cells(mixed, each)[:5] for each in mixed.ranked] == [
        ["1", "0.0200", "0.0100-0.0400", "75%", "3"],
        ["-", "bounds 0.010-0.030", "0.0050-0.0450", "75%", "3"],
        ["1", "0.2000", "0.1000-0.3000", "50%", "2 of 3"],
        ["-", "failed", "-", "-", "0 of 3"],
    ]
    data = mixed.to_dict()["algorithms"][0]
    assert data["median"] is data["interval"] is data["runs"][0]["exploitability"] is None


def test_one_bounded_seed_leaves_the_algorithm_bounded():
    part = Standing.of("part", "part", {}, [run(0, 0.1), run(1, 0.3, bounded=True)])
    assert part.median is None and (part.bounds.low, part.bounds.high) == pytest.approx((0.1, 0.2))


def test_a_curve_with_a_bounded_grading_is_no_line_even_if_it_ends_exactly():
    late = replace(run(0, 0.1), curve=run(0, 0.1, bounded=True).curve[:-1] + run(0, 0.1).curve[-1:])
    with charts._chart(3) as (figure, axes):
        figures.curves(comparison(Standing.of("late", "late", {}, [late])), "moves", figure, axes)
    assert not axes.lines and [text.get_text() for text in figure.legends[0].texts] == ["late (bounds)"]


def test_curves_end_at_the_last_agents_however_the_runs_were_graded():
    sparse = replace(run(1, 0.2, pace=3), curve=run(1, 0.2, pace=3).curve[3::3])
    seconds, lows, _ = figures.aligned([run(0, 0.1), sparse], "cpu_seconds")
    assert seconds[:, [0, -1]] == pytest.approx(np.array([[4, 10], [12, 30]]))
    assert lows[:, -1] == pytest.approx([0.1, 0.2])


def test_the_terminal_shows_names_as_typed_failures_and_what_is_sampled(mixed):
    text = str(mixed)
    assert f"{ODD}, seed 1, failed: ValueError: <i>no</i>" in text
    assert re.search(r"\(1\) good +- +~0\.50[23] +0\.545 +-", text)
    assert Comparison.from_dict(json.loads(json.dumps(mixed.to_dict()))) == mixed


def test_names_stay_text_in_a_spreadsheet(mixed):
    rows = list(csv.DictReader(io.StringIO(exports.runs_csv(mixed).decode())))
    assert [row["algorithm"] for row in rows[::3]] == ["mixture", f"'{ODD}", "good", "broken"]
    assert (rows[0]["exploitability"], float(rows[0]["high"])) == ("", 0.015)
    assert rows[4]["error"] == "ValueError: <i>no</i>"
    assert len(exports.curves_csv(mixed).splitlines()) == 1 + 8 * 10


def test_a_notebook_shows_names_as_text_and_a_frame_has_a_row_for_each_run(mixed):
    shown = mixed._repr_html_()
    assert "&lt;b&gt;x" in shown and shown.count("<img") == 1 and not re.search("<b>x|<i>|<script|<html", shown)
    pytest.importorskip("pandas")
    frame = mixed.to_frame()
    assert len(frame) == 12 and frame.groupby("algorithm").exploitability.median()["good"] == pytest.approx(0.02)


NAMES = [ODD, r"\input{x} 100% a_b & #1 ~^", "[first", "*star", "λ=0.1 é Ω 名", 'a--b `c\' "d" |<>']


def test_names_stay_text_in_latex():
    assert exports.as_latex(r"\x{y}_1 100%") == r"\textbackslash{}x\{y\}\_1 100\%"
    assert exports.as_latex("λ é 名\n--") == r"$\lambda$ \'{e} (U+540D) -{}-"
    table = exports.latex(comparison(*(standing(name, [0.1, 0.2]) for name in NAMES))).decode("ascii")
    assert "{[first} & 1 & 0.1500 & 0.1000--0.2000 & 50\\% & 2 \\\\" in table and "too few seeds" in table


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("file", ["results.tex", "paper.tex"])
def test_the_table_compiles_alone_and_within_a_paper(tmp_path, file):
    (tmp_path / "results.tex").write_bytes(exports.latex(comparison(*(standing(name, [0.1, 0.2]) for name in NAMES))))
    paper = r"\documentclass{article}\begin{document}\input{results}\input{results}\typeout{It goes on}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", file], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and ("It goes on" in done.stdout) == (file == "paper.tex"), done.stdout


def test_the_page_stands_alone_and_no_figure_outlasts_its_runs(mixed, tmp_path):
    from training.comparison import report

    report.write(mixed, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 4 and "mixture (bounds)" in page and "~0.54" in page
    assert "&lt;b&gt;x&lt;/b&gt; [red] $a$" in page and not re.search("<b>|<i>|<script|https?:", page)
    assert [len(list(tmp_path.glob(f"figures/*.{kind}"))) for kind in ("png", "svg")] == [4, 4]
    assert (tmp_path / "results.txt").read_text() == f"{mixed}\n"
    assert [b"/Type3" in pdf.read_bytes() for pdf in tmp_path.glob("figures/*.pdf")] == [False] * 4

    report.write(comparison(Standing.of("unsolved", "unsolved", {}, [RunResult(0, "", 100, 1.0)])), tmp_path)
    assert "not graded" in (tmp_path / "report.html").read_text() and not list(tmp_path.glob("figures/*"))
