# Each target sets up what it needs. Choose the interpreter with PYTHON=/path/to/python.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# LLVM for Sionna RT, and what SUMO's wheel links to.
BUILD_PACKAGES := libllvm19 libx11-6 libxext6 libxrender1 libgl1 libatomic1
# A browser for the report, and network namespaces for the cluster.
TEST_PACKAGES := chromium iproute2 nftables strace util-linux

.PHONY: demo setup test lint check-real speed builtin docs test-packages test-libraries

demo: .venv/run
	$(BIN)/bbk-sim run --out results

setup: .venv/build

test: lint
	$(BIN)/pytest -q --durations=10 -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On real maps, traces and measurements under data/; see CONTRIBUTING.md.
check-real: .venv/test
	$(BIN)/python checks/real_data.py
	$(BIN)/python checks/tracing.py examples/kendall 2
	$(BIN)/python checks/accuracy.py examples/kendall

speed: .venv/test
	$(BIN)/python checks/speed.py

builtin: .venv/build
	$(BIN)/python -m sim.experiments.shipped

docs: .venv/run
	$(BIN)/python -m sim.files.settings_page > docs/settings.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	touch $@

.venv/build: pyproject.toml constraints.txt | $(BIN)/python
	$(call apt,$(BUILD_PACKAGES))
	$(PIP) -e '.[build]'
	touch .venv/run $@

.venv/test: pyproject.toml constraints.txt | $(BIN)/python
	$(MAKE) --no-print-directory -j2 test-packages test-libraries
	touch .venv/run .venv/build $@

test-packages:
	$(call apt,$(BUILD_PACKAGES) $(TEST_PACKAGES))

test-libraries:
	$(PIP) -e '.[build,test]'

define apt
	@if ! command -v apt-get >/dev/null; then echo "Not Debian or Ubuntu: install your system's $(1)"; \
	elif [ "$$(dpkg-query -W -f='$${db:Status-Status}\n' $(1) 2>&1 | sort -u)" != installed ]; then \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1); fi
endef
