PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
PIP = $(VENV)/bin/pip install --quiet --constraint constraints.txt
# An isolated build would not find this SWIG.
build_box2d = $(1)/bin/pip install --quiet --constraint constraints.txt swig setuptools && \
	PATH="$(abspath $(1))/bin:$$PATH" $(1)/bin/pip install --quiet --no-build-isolation box2d-py

.PHONY: demo test lint bench docs box2d

demo: $(VENV)/.ready
	$(VENV)/bin/pgzoo run --algo a3c --advantage gae

test: $(VENV)/.ready-test
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup

lint: $(VENV)/.ready-test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/.ready
	$(VENV)/bin/python docs/make_reference.py

# Box2D has no wheel, so this needs a C++ compiler. Without it, its few tests are skipped.
box2d: | $(VENV)/bin/pip
	$(call build_box2d,$(VENV))

# RLtools also needs a C++ compiler and OpenBLAS (Debian: g++ libopenblas-dev).
bench: $(VENV)/.ready-test box2d .venv-peers/.ready
	$(VENV)/bin/python -m tests.bench.$(or $(BENCH),throughput) --peers-python .venv-peers/bin/python $(ARGS)

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.ready: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PIP) --editable .
	touch $@

$(VENV)/.ready-test: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PIP) --editable '.[test,lint]'
	touch $@ $(VENV)/.ready

.venv-peers/.ready: tests/bench/requirements.txt
	$(PYTHON) -m venv .venv-peers
	$(call build_box2d,.venv-peers)
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
