SOAK_STEPS ?= 100000000

.PHONY: soak

soak: .venv/.dev ## Run each vector env for 100 million steps, with bounds and invariants checked and memory watched
	$(BIN)/python -m benchmarks.soak --steps $(SOAK_STEPS)
