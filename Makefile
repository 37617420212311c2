PYTHON ?= python3
BIN := .venv/bin
# Two test files at a time, since many tests wait for a service.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: install redis demo wheel test test-bounds lint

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

# It holds the compiled CPU kernels. Its environment has no extras, so that a build does not fetch torch.
wheel: build/wheel/installed
	scripts/build-wheel build/wheel/bin/python

build/wheel/installed: pyproject.toml
	$(PYTHON) -m venv build/wheel
	build/wheel/bin/pip install --editable . build
	touch $@

test: install
	$(PYTEST)

# The kernels' tests again, with every index checked. All the kernels are compiled once more for this.
test-bounds: .venv/installed
	NUMBA_BOUNDSCHECK=1 $(PYTEST) tests/core tests/formats tests/golden --ignore tests/core/test_cuda.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
