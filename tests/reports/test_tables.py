"""Reports and ladders as data and as text."""

import copy
import io
import json
import re
from dataclasses import replace

import pytest
from graded import SORTS, gradable, network
from rich.console import Console

import agents
from agents.displays import tables, wording
from duel_cli import app
from duel_cli.commands import common
from duel_core import InputError
from duel_core.io import cache

PATHS = [f"experiments/a-long-name-for-a-sweep/rate-0.001-seed-{n}/checkpoints/final/model.zip" for n in range(20)]


@pytest.fixture(scope="module")
def report():
    return agents.evaluate(SORTS, "grabber", games=10)


@pytest.fixture(scope="module")
def crowd():
    guests = [gradable(SORTS, seed=n) if n % 2 else network(SORTS, "case", seed=n) for n in range(20)]
    named = [agents.Agent(path, guest.policy, guest.encoding) for path, guest in zip(PATHS, guests, strict=True)]
    return agents.ladder(SORTS, *named, games=2)


@pytest.mark.parametrize(
    "holder",
    [
        lambda game: game,
        lambda game: agents.evaluate(game, "reader", games=2),
        lambda game: agents.ladder(game, games=2),
    ],
    ids=["game", "report", "ladder"],
)
def test_no_edit_of_options_reaches_a_game_or_a_cache(holder, tmp_path, monkeypatch):
    game = agents.make_game("sorts", worths=[1, 2, 3, 4])
    options = holder(game).options
    options["idle"] = "never"
    options["worths"][0] = 9
    assert game.options == {"worths": [1, 2, 3, 4], "bookkeeping": True, "idle": "once"}
    assert (game.worths, game.stamp()) == ([1, 2, 3, 4], SORTS.stamp())
    monkeypatch.setenv("DUEL_CACHE_DIR", str(tmp_path))
    cache.cached(game, "rules", lambda: {"idle": game.rules["idle"]})
    edited = agents.make_game("sorts", **options)
    assert cache.cached(edited, "rules", lambda: {"idle": edited.rules["idle"]})["idle"] != game.rules["idle"]


def leaves(data, path=()):
    """The path of every figure, word and flag in a report, outside its free-form parts."""
    if not isinstance(data, dict | list):
        yield path
    elif not {"options", "view"} & set(path):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from leaves(data[key], (*path, key))


def test_any_wrong_field_of_a_report_is_refused_by_name(report):
    whole = report.to_dict()
    for *parents, key in leaves(whole):
        part = data = copy.deepcopy(whole)
        for parent in parents:
            part = part[parent]
        part[key] = [] if isinstance(part[key], str | None) else "low"
        name = next(step for step in reversed((*parents, key)) if isinstance(step, str) and " " not in step)
        with pytest.raises(InputError, match=name):
            agents.Report.from_dict(data)


@pytest.mark.parametrize("change", [{"rungs": []}, {"play": "well"}, {"options": 3}, {"games": 1.5}])
def test_an_impossible_field_is_refused_by_name(report, change):
    with pytest.raises(InputError, match=next(iter(change))):
        agents.Report.from_dict(report.to_dict() | change)


def test_a_report_shares_nothing_with_the_data_that_it_was_read_from(report):
    data = json.loads(json.dumps(report.to_dict()))
    read = agents.Report.from_dict(data | {"games": 10.0})
    data["options"]["idle"] = "never"
    assert read == report


def test_a_ladder_without_exact_grading_marks_every_figure():
    text = str(agents.ladder(SORTS, games=10, exact=False))
    table, note = text.split("\n\n")[1:]
    table, bounded = re.subn(r"\d\.\d+-\d\.\d+", "", table)
    marks = re.findall(r"(.)\d\.\d+", table)
    assert (bounded, set(marks)) == (5, {"~"})
    assert len(marks) > 5 * 4 + 5  # scores, means and Nash weights
    assert "exact" not in note
    assert "~" not in str(agents.ladder(SORTS, games=10))


@pytest.mark.parametrize("where", ["terminal", "pipe", "str"])
def test_a_ladder_of_twenty_guests_is_readable_at_80_columns(crowd, where, capsys):
    if where == "terminal":
        Console(width=80, force_terminal=True, color_system=None).print(crowd)
    else:
        common.show(crowd) if where == "pipe" else print(crowd)
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    _, standings, *blocks, notes = re.split(r"\n\s*\n", text)
    rows = [[line.split() for line in table.splitlines()[2:]] for table in (standings, *blocks)]
    for number, (agent, (standing, *parts)) in enumerate(zip(crowd.agents, zip(*rows, strict=True), strict=True), 1):
        name = agent.name if number <= 5 else f"...rate-0.001-seed-{number - 6}"
        assert standing[:3] == [str(number), name, f"~{agent.mean_score:.3f}"]
        cells = [cell for part in parts for cell in part[1:]]
        assert cells == [
            f"~{r.score:.3f}" if r and r.exact is None else f"{r.exact:.3f}" if r else "-" for r in agent.results
        ]
    assert all(f"{number}is{path}:" in "".join(notes.split()) for number, path in enumerate(PATHS, 6))


def test_a_long_name_keeps_both_ends():
    assert wording.short_names(["short", "a" * 30 + "z" * 30], 15) == ["short", "aaaaa...zzzzzzz"]


def test_tables_are_ascii(report, crowd):
    estimated = agents.evaluate(SORTS, network(SORTS, "case"), games=2)
    assert all(str(each).isascii() for each in (report, estimated, crowd))


def test_a_report_is_printed_in_a_locale_that_lacks_its_agents_name(tmp_path, monkeypatch):
    agents.export(SORTS, gradable(SORTS), tmp_path / "é.safetensors")
    monkeypatch.chdir(tmp_path)
    printed = io.BytesIO()
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(printed, "ascii", write_through=True))
    arguments = ["eval", "sorts", "é", "--option", "worths=1,2,3,4", "--games", "2", "--no-exact"]
    assert app.run(app.app, "duel", arguments) == 0
    assert printed.getvalue().startswith(b"? on sorts")


@pytest.mark.parametrize(("value", "text"), [(0.00004, "0.000040"), (0.25, "0.2500"), (3e-9, "0.0000")])
def test_a_small_exploitability_shows_unless_it_is_the_solvers_noise(report, value, text):
    assert f"Exploitability: {text} " in str(replace(report, exploitability=value))


def test_every_renderer_shows_text_as_typed():
    typed = "[red]<i>&\\x\x1b[2J"
    table = tables.Table([typed, tables.Text(typed, details=[typed])], [[typed, tables.Text(typed, "bold", [typed])]])
    Console(file=(file := io.StringIO()), width=100).print(tables.terminal([table, typed]))
    assert file.getvalue().count(r"[red]<i>&\x\x1b[2J") == 7
    assert str(tables.html(table, typed)).count("[red]&lt;i&gt;&amp;") == 7
    assert tables.latex(table, typed).count(r"[red]\textless{}i\textgreater{}\&\textbackslash{}x(U+001B)") == 7


def test_a_report_has_its_text_in_a_notebook_too(monkeypatch):
    report = agents.evaluate("sorts", "reader", 2, rungs="random", worths=[1, 2])
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    assert "Exploitability" in str(report)
