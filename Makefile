PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# uv leaves compiling to the first import. If that were not kept, every job would start seconds later.
unexport PYTHONDONTWRITEBYTECODE

# Which build of torch: default, cpu, cu126, ... The last choice is remembered.
TORCH ?= $(or $(patsubst .venv/torch-%,%,$(wildcard .venv/torch-*)),default)
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint .venv/constraints.txt \
	$(addprefix --torch-backend=,$(filter-out default,$(TORCH)))
NEEDS_PYTHON := import sys; sys.exit(sys.version_info < (3, 15))
CONFIG := $(strip $(if $(STUDY),study='$(STUDY)') $(if $(ONLY),only='$(ONLY)') \
	$(if $(SKIP_RECORDED),skip_recorded='$(SKIP_RECORDED)'))

.PHONY: run install test test-slurm guard bench pins

run: install
	@$(BIN)/snakemake all $(if $(CONFIG),--config $(CONFIG))

install: .venv/torch-$(TORCH)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test-slurm: install
	$(BIN)/pytest -m slurm

# Stores the guard's values again. It refuses those that moved while their versions did not.
guard: install
	$(BIN)/python tests/guard/guard_store.py

bench: install
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.baselines
	$(BIN)/python -m benchmarks.around
	$(BIN)/python -m benchmarks.predict

# Pins the latest release of every library. Each build of torch pins its own GPU libraries.
pins: install
	$(BIN)/uv pip compile pyproject.toml --all-extras --no-annotate --no-header --quiet > .venv/pins
	{ echo '# The tested set, from `make pins`. pyproject.toml says what is needed.'; \
		grep -Ev '^(cuda-|nvidia-|triton=)' .venv/pins; } > constraints.txt

.venv/torch-$(TORCH): pyproject.toml constraints.txt
	@test -e .venv || $(PYTHON) -c '$(NEEDS_PYTHON)' || \
		{ echo 'pc needs Python 3.15. Name it, as in: make install PYTHON=python3.15'; exit 1; }
	@test -e .venv || $(PYTHON) -m venv .venv
	@$(BIN)/python -c '$(NEEDS_PYTHON)' || \
		{ echo '.venv does not hold Python 3.15. Delete it, and run make again.'; exit 1; }
	@# CUDA 12 builds end before the pinned torch, so they take the latest that there is.
	@sed '$(if $(filter cu12%,$(TORCH)),/^torch\(vision\)*=/d)' constraints.txt > .venv/constraints.txt
	@echo 'Installing into .venv, with the $(TORCH) build of torch.'
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	@$(INSTALL) --editable '.[dev]' \
		$(if $(wildcard $@),,--reinstall-package torch --reinstall-package torchvision)
	@rm -f .venv/torch-* && touch $@
