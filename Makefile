PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-slow lint pins

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/doselab demo

test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Needs PostgreSQL's server programs and Chromium.
test-slow: install
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadfile

# After a change to pyproject.toml's dependencies: install them, then pin what is installed.
pins:
	$(BIN)/pip install --editable '.[team,dev]'
	$(BIN)/python .ci/pins.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/pins.py --check
