PYTHON ?= python3
BIN := .venv/bin
# The tests start the program hundreds of times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench

run: .venv/.base
	@$(BIN)/llm-lattice

# Many tests wait for a process or a screen, so a third worker keeps two cores busy.
test: .venv/.dev
	$(BIN)/pytest -m 'not alone' --numprocesses 3 --dist worksteal $(ARGS)
	$(BIN)/pytest -m alone $$(grep -rlF --include='*.py' mark.alone tests) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	@touch $@ .venv/.base
