PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs figures notebooks benchmarks

demo: .venv/base
	$(BIN)/python -m unimkl

test: .venv/dev
	$(BIN)/pytest -q -n 2 -m "not notebooks and not studies"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

# Draws the pictures of the gallery and of the study again.
figures: .venv/dev
	$(BIN)/python tools/figures.py

# Runs the teaching notebooks, and the studies in their quick mode.
notebooks: .venv/dev
	$(BIN)/pytest -q -m "notebooks or studies"

benchmarks: .venv/benchmarks
	$(BIN)/python -m benchmarks

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev .venv/benchmarks: .venv/base
	$(BIN)/pip install -q -e ".[$(@F)]"
	touch $@
