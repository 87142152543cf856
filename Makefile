PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
# The pins are for Linux on x86-64. Other platforms have only older libroadrunner wheels, and get the version ranges.
PINS := $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),--constraint envs/requirements.txt)

.PHONY: run test lint bench pins

run: .venv/installed
	@$(BIN)/drybench run $(CONFIG) --cores $(CORES)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/against_baseline.py

# Needs uv. Rewrites the pins, and the conda environment from them.
pins:
	uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
		--all-extras pyproject.toml --output-file envs/requirements.txt
	{ sed '/- pip:/q' envs/drybench.yaml; \
		uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
		--extra operon --constraint envs/requirements.txt pyproject.toml | sed 's/^/      - /'; } > envs/drybench.new
	mv envs/drybench.new envs/drybench.yaml

.venv/installed: pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "drybench needs Python 3.11 or later; name one with PYTHON=")'
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PINS) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet $(PINS) --editable '.[dev,operon]'
	@touch $@
