PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint wheel-check docs figures mutants constraints

install: $(VENV)/.product

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing driftgate into $(VENV). This takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing driftgate and its test tools into $(VENV). This takes a few minutes."
	$(INSTALL) --editable '.[dev,cluster]'
	@touch $@ $(VENV)/.product

demo: $(VENV)/.product
	$(BIN)/driftgate sweep --limit 5 -n 10 \
		--model local/SmolLM2-360M-Instruct --model local/SmolLM2-135M-Instruct
	@echo
	@echo "To browse these answers, run: $(BIN)/driftgate dashboard"
	@echo "These two mostly name one category by habit. For drift that means something, sweep"
	@echo "--model local/SmolLM2-1.7B-Instruct: a 3.4 GB download, 4.5 GB of memory, and 1 to 2"
	@echo "minutes for 5 answers on 2 cores."

# The embedded models use every core, so their tests run alone.
test: $(VENV)/.tools
	$(BIN)/pytest -q -m embedded
	$(BIN)/pytest -q -m 'not embedded and not slow' --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# It makes environments of its own, so it need not wait for this one.
wheel-check:
	$(PYTHON) -m tools.check_install wheel

docs: $(VENV)/.tools
	$(BIN)/python -m tools.command_reference > docs/commands.md

figures: $(VENV)/.tools
	$(BIN)/pytest -q -o faulthandler_timeout=0 tests/docs/test_figures.py

mutants: $(VENV)/.tools
	$(BIN)/python -m tools.mutants

# Pins the newest releases that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet '.[dev,cluster]'
	build/pins/bin/python -m pip list --format freeze \
		--exclude driftgate --exclude pip --exclude setuptools > constraints.txt
