# RLlib pins an older Gymnasium, the oldest that we support, so it has an environment of its own.
OLD_GYMNASIUM_TESTS := tests/test_conformance.py tests/test_env_vector.py

.PHONY: test-rllib

test-rllib: .venv-rllib/.installed ## The RLlib recipe on a local cluster, and the adapters under RLlib's Gymnasium
	.ci/ray-sandbox .venv-rllib/bin/pytest -q -m "not slow" tests/rllib $(OLD_GYMNASIUM_TESTS)

.venv-rllib/bin/python:
	$(PYTHON) -m venv .venv-rllib

.venv-rllib/.installed: pyproject.toml constraints-rllib.txt | .venv-rllib/bin/python
	.venv-rllib/bin/python -m pip install --quiet --constraint constraints-rllib.txt --editable '.[rllib]' hypothesis pytest
	touch $@
