PYTHON ?= python3
VENV ?= .venv
RECIPE ?= sample
RECIPES ?= configs/recipes
BIN = $(VENV)/bin

.PHONY: student test lint

student: $(VENV)/.installed
	$(BIN)/spacy project run all . --vars.recipe "$(RECIPE)" --vars.recipes "$(RECIPES)"

test: $(VENV)/.installed-dev
	$(BIN)/pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: setup.cfg requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	touch $@
