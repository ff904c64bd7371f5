PYTHON ?= python3
REPO ?= .
BIN := $(CURDIR)/.venv/bin

.PHONY: run test lint lock examples

run: .venv/installed
	@echo "== Learning from $(REPO)"
	@"$(BIN)/kcojit" -C "$(REPO)" train
	@echo; echo "== Its latest commits"
	@"$(BIN)/kcojit" -C "$(REPO)" score $$(git -C "$(REPO)" rev-list --no-merges --max-count=10 HEAD --)
	@echo; echo "== Explaining a change to examples/shop that breaks a test"
	@PATH="$(BIN):$$PATH" examples/shop/explain.sh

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

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@
