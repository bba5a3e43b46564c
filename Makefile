PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint budgets accuracy record docs notebooks lock

demo: $(VENV)/installed
	@$(BIN)/ctxsim demo

test: $(VENV)/installed
	$(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

budgets: $(VENV)/installed
	$(BIN)/ctxsim check

accuracy: $(VENV)/installed
	@$(BIN)/python -m benchmarks.accuracy

record: $(VENV)/installed
	@$(BIN)/python -m benchmarks.recorder $(VERSION) $(WORKLOADS)

docs: $(VENV)/installed
	$(BIN)/python -m scripts.write_cli_reference
	$(BIN)/python -m scripts.write_schema

notebooks: $(VENV)/installed
	$(BIN)/python scripts/run_notebooks.py
	$(BIN)/ctxsim demo --plot docs/images/sawtooth.png > /dev/null

lock: $(VENV)/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml

$(VENV)/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv --constraint requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	@touch $@
