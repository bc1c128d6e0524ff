# `make run` and `make test` set everything up by themselves, given Python 3.14 or later.
# They prefer 3.14 itself, the newest for which h5py has wheels.
VERSION := $(shell cat .python-version)
PYTHON ?= $(or $(shell command -v python$(VERSION)),python3)
OUT ?= out
VENV ?= .venv
BIN := $(VENV)/bin
SPEC_OPTION := $(if $(SPEC),--spec "$(SPEC)")
PYTEST := $(BIN)/pytest $(PYTEST_OPTIONS)

.PHONY: run test test-all test-with lint format test-docker test-install bench calibrate mutate lock

# make run [DATA=folder] [SPEC=file] [OUT=folder]. An empty DATA is passed on, and refused.
run: $(VENV)/extras.installed
	@$(BIN)/python scripts/run_check_report.py --out "$(OUT)" $(SPEC_OPTION) $(if $(filter undefined,$(origin DATA)),,"$(DATA)")

# Bytecode is compiled first, or where Python may not write it each command under test would compile it again.
test: lint
	$(BIN)/python -m compileall -q worker checker
	$(PYTEST) -n 2

# The quick tests, then the exhaustive sweeps that they leave out.
test-all: test
	$(PYTEST) -n 2 -m sweep

# The quick tests on another Python: make test-with VENV=folder PYTHON=program
test-with: $(VENV)/dev.installed
	$(PYTEST) -n 2

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/dev.installed
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

test-docker: $(VENV)/dev.installed
	$(PYTEST) -m docker

test-install: $(VENV)/dev.installed
	$(PYTEST) -m install

bench: $(VENV)/dev.installed
	$(BIN)/python -m compileall -q worker checker
	$(BIN)/python benchmarks/bench.py $(BENCH_OPTIONS)

calibrate: $(VENV)/dev.installed
	$(BIN)/python benchmarks/calibrate.py $(CALIBRATE_OPTIONS)

mutate: $(VENV)/dev.installed
	$(BIN)/python benchmarks/mutate.py $(MUTATE_OPTIONS)

# Needs uv. The files hold versions only, so they work with any package index.
LOCK := uv pip compile --quiet --upgrade --python-version $(VERSION) --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --universal --all-extras --group dev -o requirements/dev.txt
	$(LOCK) --universal --all-extras -c requirements/dev.txt -o requirements/extras.txt
	$(LOCK) --universal -c requirements/dev.txt -o requirements/run.txt

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is needed; set PYTHON.")'
	$(PYTHON) -m venv $(VENV)
