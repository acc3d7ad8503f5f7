# Needs only Python 3.11 or later. Choose another with:  make test PYTHON=python3.13 VENV=.venv313
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-system test-learned lint benchmark

demo: $(VENV)/.installed
	$(BIN)/srgauge demo

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

# Needs the programs that .ci/run installs.
test-system: $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/pytest -q -m system

# Installs PyTorch, and fetches VGG16 from the Hugging Face hub.
test-learned: $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/pytest -q -m "learned and not heavy"

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.with-peers
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# Likewise with one extra.
$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
