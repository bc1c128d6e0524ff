# `make run` and `make test` set everything up by themselves, given Python 3.11 or later.
PYTHON ?= python3
OUT ?= out
BIN := .venv/bin
SPEC_OPTION := $(if $(SPEC),--spec "$(SPEC)")

.PHONY: run test test-all lint format test-docker test-install bench lock

# make run [DATA=folder] [SPEC=file] [OUT=folder]. An empty DATA is passed on, and refused.
run: .venv/extras.installed
	@$(BIN)/python scripts/run_check_report.py --out "$(OUT)" $(SPEC_OPTION) $(if $(filter undefined,$(origin DATA)),,"$(DATA)")

test: lint
	$(BIN)/pytest -n 2 $(PYTEST_OPTIONS)

# The quick tests, then the exhaustive sweeps that they leave out.
test-all: test
	$(BIN)/pytest -n 2 -m sweep $(PYTEST_OPTIONS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/dev.installed
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

test-docker: .venv/dev.installed
	$(BIN)/pytest -m docker $(PYTEST_OPTIONS)

test-install: .venv/dev.installed
	$(BIN)/pytest -m install $(PYTEST_OPTIONS)

bench: .venv/dev.installed
	$(BIN)/python -m compileall -q worker checker
	$(BIN)/python benchmarks/bench.py $(BENCH_OPTIONS)

# Needs uv. The files hold versions only, so they work with any package index.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --all-extras --group dev -o requirements/dev.txt
	$(LOCK) --all-extras -c requirements/dev.txt -o requirements/extras.txt
	$(LOCK) -c requirements/dev.txt -o requirements/run.txt

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; set PYTHON.")'
	$(PYTHON) -m venv .venv
