PYTHON ?= python3
BIN := .venv/bin
# Real samples for the tests and smoke runs that use them; they are skipped where it is absent.
export NADIRLAB_TEST_DATA ?= $(abspath ../shared/data)

# The benchmarks' dataset; see docs/performance.md.
BENCH_DATA ?= data=nwpu data.root=$(NADIRLAB_TEST_DATA) data.splits=$(NADIRLAB_TEST_DATA)/nwpu-split

.PHONY: setup demo test lint smoke bench

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	touch $@

demo: setup
	$(BIN)/python -m src.train +experiment=ablation_kcbst -m budget=demo data=generated recipe=fast study.metric=map50_95 output=outputs/demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not smoke"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: setup
	$(BIN)/pytest -m smoke --durations=0

bench: $(addprefix bench-,commands kan loader epoch study race)

bench-%: .venv/peers
	$(BIN)/python experiments/speed/$*.py $(if $(filter kan,$*),,$(BENCH_DATA)) $(OPTIONS)

# The peers bring an OpenCV that needs a display's libraries, over the same files as ours.
.venv/peers: .venv/installed
	$(BIN)/pip install -e ".[bench]"
	$(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@
