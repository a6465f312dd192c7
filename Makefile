PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint
install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[mpich]"
	touch $@

.venv/.test-tools: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[mpich,test]"
	touch $@

demo: .venv/.installed
	$(BIN)/hpcvp run configs/demo.toml --out results/demo -n 2
	$(BIN)/hpcvp report results/demo

test: .venv/.test-tools
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
