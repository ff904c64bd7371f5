PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# `make run` learns from this repository, unless it is a shallow clone or an archive.
REPO ?= $(shell test -e .git && test "$$(git rev-parse --is-shallow-repository)" = false && echo .)

# The tests start Python many times, and each start is much slower without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint lock examples

run: .venv/runnable
ifneq ($(REPO),)
	@echo "== Learning from $(REPO)"
	@"$(BIN)/kcojit" -C "$(REPO)" train
	@echo; echo "== The scores of its latest commits"
	@"$(BIN)/kcojit" -C "$(REPO)" score $$(git -C "$(REPO)" rev-list --no-merges --max-count=10 HEAD --)
endif
	@PATH="$(BIN):$$PATH" examples/shop/demo.sh

test: .venv/installed
	"$(BIN)/pytest" -n auto --maxprocesses 8

lint: .venv/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

# Run this after changing the dependencies in setup.cfg. UV_FLAGS=--upgrade moves to the newest versions.
lock: .venv/installed
	"$(BIN)/python" -m pip install --quiet uv
	"$(BIN)/python" locks/update.py $(UV_FLAGS)

# Run this after changing kcojit/workflows/templates.
examples: .venv/installed
	"$(BIN)/python" examples/generate_workflows.py

# Only what `make run` needs, so that it starts sooner.
.venv/runnable: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --editable . pytest
	touch $@

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/runnable
