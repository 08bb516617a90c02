PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps
# The tests start many processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
	--generate-hashes --no-annotate --custom-compile-command "make lock"

.PHONY: install demo test lint chaos bench quality lock

install: $(VENV)/glowplug.installed

demo: install
	$(BIN)/glowplug demo

test: install $(VENV)/dev.installed
	@sh .ci/system-packages
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install $(VENV)/dev.installed
	$(BIN)/python -m tests.chaos $(ARGS)

bench: install $(VENV)/dev.installed $(VENV)/bench.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

quality: install $(VENV)/dev.installed $(VENV)/bench.installed
	$(BIN)/python benchmarks/quality.py $(ARGS)

# Keeps every pin that still fits pyproject.toml. `make lock ARGS=--upgrade` moves them all.
lock: | $(VENV)/build.installed
	$(COMPILE) $(ARGS) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) $(ARGS) --group build -c requirements/runtime.txt -o requirements/build.txt
	$(COMPILE) $(ARGS) --group dev -c requirements/runtime.txt -c requirements/build.txt \
		-o requirements/dev.txt
	$(COMPILE) $(ARGS) --group bench -c requirements/runtime.txt -c requirements/dev.txt \
		-o requirements/bench.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else \
		"Glowplug needs Python 3.11 to 3.13; name one as in: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)

# pip installs uv, which installs the rest several times faster.
$(VENV)/build.installed: requirements/build.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --require-hashes -r $<
	@touch $@

$(VENV)/%.installed: requirements/%.txt | $(VENV)/build.installed
	$(INSTALL) $(if $(filter runtime,$*),--compile-bytecode) --require-hashes -r $<
	@touch $@

$(VENV)/glowplug.installed: pyproject.toml $(VENV)/runtime.installed
	$(INSTALL) --no-build-isolation --editable .
	@touch $@
