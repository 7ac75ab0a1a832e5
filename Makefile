# Each target sets up what it needs. Only Python 3.10 or later and make must be there.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
RUN := .venv/$(BIN)
# slicer-core brings its own build of VTK, so the tests of the extension have their own environment.
SLICER := .venv-slicer/$(BIN)
SLICER_TESTS := Testing/extension

.PHONY: demo test test-quick test-package test-extension check docs models benchmarks

demo: .venv/installed
	$(RUN)/shapeprior demo --overwrite -o demo

test: test-package test-extension

# Without the tests that train or are slow. The suites run side by side, and the larger one in two processes.
test-quick:
	$(MAKE) -j2 test PYTEST_OPTIONS=--quick PACKAGE_OPTIONS="-n 2 --dist loadfile"

test-package: .venv/test-installed
	$(RUN)/python -m pytest $(PYTEST_OPTIONS) $(PACKAGE_OPTIONS) $(addprefix --ignore=,$(SLICER_TESTS))

# Its own cache of compiled code lets `make -j2 test` run both at once.
test-extension: export NUMBA_CACHE_DIR = $(CURDIR)/.venv-slicer/compiled
test-extension: .venv-slicer/installed
	$(SLICER)/python -m pytest $(PYTEST_OPTIONS) $(SLICER_TESTS) Testing/io/test_writing.py

check: .venv/test-installed
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy
	$(RUN)/lint-imports

docs: .venv/installed
	$(RUN)/python -m Testing.manual.api_reference

models: .venv/installed
	$(RUN)/python -m Testing.bundled_models

benchmarks: .venv/installed
	$(RUN)/python -m Testing.benchmarks.bundled
	$(RUN)/python -m Testing.benchmarks.balls
	$(RUN)/python -m Testing.benchmarks.levelset
	$(RUN)/python -m Testing.benchmarks.trust

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(RUN)/python -m pip install --quiet --editable .
	touch $@

.venv/test-installed: .venv/installed
	$(RUN)/python -m pip install --quiet --editable ".[test]"
	touch $@

.venv-slicer/installed: pyproject.toml
	$(PYTHON) -m venv .venv-slicer
	$(SLICER)/python -m pip install --quiet --editable ".[slicer-test]"
	touch $@
