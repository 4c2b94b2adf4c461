# Every target sets up .venv first, if it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test test-slow lint bench

run: .venv/.train ## Train Sorts for a minute in a new folder under runs/, then print its ladder
	$(BIN)/duel train sorts --minutes 1

test: .venv/.dev ## The quick tests
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/.dev ## The examples, the docs' commands, the browser check and the other long tests
	$(BIN)/pytest -q -n 2 -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench ## Measure speed beside the peers, and draw the README's chart
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@

-include mk/*.mk
