# `make demo` and `make test` need only python3 and make: they fetch uv, which finds or fetches the Python
# that .python-version names.
export PATH := $(PATH):$(CURDIR)/.bootstrap/bin
export UV_COMPILE_BYTECODE := 1
BIN := .venv/bin
INSTALL := env uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable

.PHONY: demo install lab test lint validate

demo: .venv/.core
	$(BIN)/crossnma-nb demo --out demo

install: .venv/.all

lab: .venv/.all
	$(BIN)/crossnma-nb lab

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m validation

.venv/pyvenv.cfg: .python-version
	command -v uv >/dev/null || { python3 -m venv .bootstrap && .bootstrap/bin/pip install --quiet uv; }
	env uv venv --quiet --clear .venv

.venv/.core: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/.all .venv/.dev: .venv/.%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	touch $@
