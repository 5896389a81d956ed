PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-large lint bench generated clean

demo: $(VENV)/.wincli
	$(BIN)/wincli reduce-window samples/in.npy --window 2,2 --padding same --format csv

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-large: $(VENV)/.test
	$(BIN)/pytest -q -m large

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ARGS="core -k max"` runs a part.
bench: $(VENV)/.bench
	$(BIN)/python -m compileall -q wincli
	$(BIN)/python -m benchmarks $(ARGS)

# The files that are made from the code.
generated: $(VENV)/.wincli
	for shell in bash zsh fish; do $(BIN)/wincli completion $$shell > completions/wincli.$$shell; done
	$(BIN)/python docs/make_picture.py

clean:
	rm -rf $(VENV)

$(VENV)/.wincli: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q wincli
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.wincli
	$(BIN)/pip install -q -e ".[all]" --group $*
	touch $@
