.PHONY: test-install test-py313

test-install: ## Install the wheel and a git URL in a clean environment outside the checkout, and use them there
	PYTHON='$(PYTHON)' .ci/test-install

# Name files to run only those: make test-py313 CORE_TESTS=tests/test_page.py
CORE_TESTS ?= -n 2

test-py313: .venv-3.13/.core ## The quick tests on Python 3.13, with no extras
	.venv-3.13/bin/pytest -q -m "not slow and not torch" $(CORE_TESTS)

# pyenv puts a python3.13 on the PATH even when that version is not active, and then it does not run.
.venv-3.13/bin/python:
	@for python in python3.13 "$$(pyenv whence --path python3.13 2>/dev/null | tail -n 1)"; do \
		if "$$python" -c '' 2>/dev/null; then exec "$$python" -m venv .venv-3.13; fi; \
	done; \
	echo "error: Python 3.13 is needed: put python3.13 on the PATH, or install it with pyenv" >&2; exit 1

.venv-3.13/.core: pyproject.toml constraints.txt | .venv-3.13/bin/python
	.venv-3.13/bin/python -m pip install --quiet --constraint constraints.txt --editable . pytest pytest-xdist hypothesis
	touch $@
