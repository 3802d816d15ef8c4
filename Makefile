PYTHON ?= python3
VENV ?= .venv
RANKS ?= 1
BIN := $(VENV)/bin

CLUSTER_VENV ?= .venv-cluster
BENCHMARK_VENV ?= .venv-bench
IMAGE ?= build/hpcosmo.sif

.PHONY: install demo test lint cluster test-cluster test-image benchmark benchmark-gpu clean

install: $(VENV)/installed

# Makes the environment $(1) with the extras $(2).
define make_environment
	@$(PYTHON) -c 'import sys; sys.exit("set PYTHON to Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(1)
	$(1)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[$(2)]'
endef
LAPTOP_EXTRAS := mpich,dev
BENCHMARK_EXTRAS := mpich,peers

$(VENV)/installed: pyproject.toml constraints.txt
	$(call make_environment,$(VENV),$(LAPTOP_EXTRAS))
	touch $@

demo: install
	$(if $(filter 1,$(RANKS)),,$(BIN)/mpiexec -n $(RANKS)) $(BIN)/hpcosmo run demo -o runs/demo

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An environment on the machine's own MPI, with Horovod and parallel h5py.
cluster: $(CLUSTER_VENV)/installed

$(CLUSTER_VENV)/installed: pyproject.toml constraints.txt containers/build-mpi-packages.sh
	$(call make_environment,$(CLUSTER_VENV),dev)
	containers/build-mpi-packages.sh $(CLUSTER_VENV)/bin/python
	touch $@

test-cluster:
	tests/slurm/install-packages.sh
	$(MAKE) cluster
	shellcheck --external-sources .ci/run jobs/*.sh jobs/*.slurm jobs/sites/*.sh containers/*.sh benchmarks/*.sh tests/slurm/*.sh
	$(CLUSTER_VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile tests/slurm

test-image:
	tests/slurm/install-packages.sh
	$(MAKE) install
	command -v apptainer || test -d build/apptainer || micromamba create -qy -p build/apptainer -c conda-forge apptainer
	export PATH="$$PATH:$(CURDIR)/build/apptainer/bin" && containers/build-sandbox.sh $(IMAGE) && \
		HPCOSMO_TEST_IMAGE="$(abspath $(IMAGE))" $(BIN)/python -m pytest tests/image

$(BENCHMARK_VENV)/installed: pyproject.toml constraints.txt
	$(call make_environment,$(BENCHMARK_VENV),$(BENCHMARK_EXTRAS))
	touch $@

benchmark: $(BENCHMARK_VENV)/installed
	$(BENCHMARK_VENV)/bin/python benchmarks/run.py

# Needs an NVIDIA card, and a torch that was built for it.
benchmark-gpu: install
	$(BIN)/python benchmarks/gpu.py build/gpu.md

clean:
	rm -rf $(VENV) $(CLUSTER_VENV) $(BENCHMARK_VENV) build dist .*_cache .hypothesis
