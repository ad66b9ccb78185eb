PYTHON ?= python3
BIN := .venv/bin
# Real samples for the tests and smoke runs that use them; they are skipped where it is absent.
export NADIRLAB_TEST_DATA ?= $(abspath ../shared/data)

.PHONY: setup demo test lint smoke

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	touch $@

demo: setup
	$(BIN)/python -m src.train +experiment=ablation_kcbst -m budget=demo data=generated recipe=fast output=outputs/demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not smoke"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: setup
	$(BIN)/pytest -m smoke --durations=0
