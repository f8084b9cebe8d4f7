# Every target makes or completes its own virtual environment, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

extras = $(foreach extra,$(1),$(VENV)/.has-$(extra))
TEST_EXTRAS := $(call extras,datasets dask mcp dev)

.PHONY: report test lint lab reports notebooks bench

# The main job, on 10,000 food names. For your own data: make report ARGS="my.csv"
report: $(call extras,datasets)
	$(BIN)/treechain report $(ARGS)

test: $(TEST_EXTRAS)
	$(BIN)/pytest --nbval --nbval-current-env tests notebooks $(ARGS)

lint: $(TEST_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

lab: $(call extras,datasets mcp lab)
	$(BIN)/jupyter lab notebooks $(ARGS)

# Render reports/ from the outputs that are stored in the notebooks.
reports: $(call extras,datasets)
	$(BIN)/python -m treechain.report.gallery

# Execute the notebooks in place, then render. For one: make notebooks ARGS=notebooks/01-tour.ipynb
notebooks: $(TEST_EXTRAS)
	$(BIN)/python -m treechain.report.gallery --execute $(ARGS)

# docs/benchmarks.md says how to keep the peers' BLAS at full speed.
bench: $(call extras,datasets dask mcp bench)
	@set -e; for script in benchmarks/bench_*.py; do \
		printf '\n## %s\n\n' $$script; $(BIN)/python $$script; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
