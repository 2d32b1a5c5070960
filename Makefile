# docs/development.md describes these targets.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help venv up down demo lint quick test release e2e fuzz soak bench generate lock

BIN := .venv/bin
VENV := .venv/.installed
# One worker more than two cores, because many tests wait. tests/parallel.py says which may run side by side.
WORKERS ?= 3
PYTEST := $(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadgroup --no-loadscope-reorder
export PATH := $(CURDIR)/$(BIN):$(shell hack/cluster tools):$(PATH)
# Tests start hundreds of processes, and without cached bytecode each takes three times as long to import torch.
unexport PYTHONDONTWRITEBYTECODE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "%-10s %s\n", $$1, $$2}' Makefile

venv: $(VENV) ## Make or update .venv

$(VENV): pyproject.toml requirements/dev.txt requirements/torch-cpu.txt requirements/fbgemm-cpu.txt
	@hack/venv
	@touch $@

up: $(VENV) ## Start the development cluster, with the current code installed
	@hack/cluster deploy

down: ## Remove the development cluster
	@hack/cluster down

demo: $(VENV) ## Train MNIST, on a cluster where one is possible
	@hack/demo

lint: $(VENV) ## Check style, types, imports, scripts, workflows and the chart
	@hack/lint

quick: $(VENV) ## Run the fast tests, which need no cluster
	$(PYTEST) -m "not slow and not cluster and not integration" $(ARGS)

test: $(VENV) ## Lint, then run all but the slow tests
ifeq ($(shell hack/cluster kind),none)
	@hack/lint
	@hack/cluster install-hdfs
	@hack/cluster install-pythons
	$(PYTEST) -m "not slow" $(ARGS)
else
	@# Lint and deploy run side by side, because each keeps about one core busy.
	@hack/lint & lint=$$!; hack/cluster deploy || { wait $$lint; exit 1; }; wait $$lint
	hack/cluster run $(PYTEST) -m "not slow" $(ARGS)
endif

# Builds the released images beforehand, since the tests run in the cluster's network, which reaches no package index.
release: up
	@hack/cluster build-release "$$(sed -n 's/^RELEASED = "\(.*\)"/\1/p' tests/e2e/test_upgrade.py)" >/dev/null

e2e: release ## Run all end-to-end tests, the slow ones too
	hack/cluster run $(PYTEST) -m "cluster or slow" $(ARGS)

fuzz: $(VENV) ## Give each parser thousands of new damaged inputs
	$(BIN)/pytest tests/fuzz --hypothesis-profile=fuzz --timeout=1800 $(ARGS)

soak: release ## Run jobs under random faults, and judge their history
	hack/cluster run $(BIN)/python -m tests.soak $(ARGS)

bench: up ## Run the benchmarks
	hack/cluster run $(BIN)/python -m benchmarks $(ARGS)

generate: $(VENV) ## Write the files that are generated from the API's models
	$(BIN)/python hack/generate.py

lock: $(VENV) ## Write requirements/*.txt from pyproject.toml
	hack/lock $(ARGS)
