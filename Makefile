PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-fast lint stubs schedules

run: .venv/installed
	$(BIN)/zonemesh up --bots 200

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

test-fast: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m zonemesh.services.protocol.stubs.generate --check

stubs: .venv/installed-dev
	$(BIN)/python -m zonemesh.services.protocol.stubs.generate

schedules: .venv/installed-dev
	$(BIN)/python -m tests.services.simulation

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/installed
