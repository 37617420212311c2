PYTHON ?= python3
BIN := .venv/bin

.PHONY: install redis demo test test-bounds lint

install: .venv/installed redis

# The last steps compile the modules and the kernels, so that the first score does not wait for that.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q cli core models service workers
	$(BIN)/python -c 'from gauge3d.scoring import warm_up; warm_up()'
	touch $@

redis:
	@scripts/install-redis

demo: install
	$(BIN)/gauge3d demo

test: install
	$(BIN)/pytest

# The kernels' tests again, with every index checked. All the kernels are compiled once more for this.
test-bounds: .venv/installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/core tests/formats tests/golden --ignore tests/core/test_cuda.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
