PYTHON ?= python3
PORT ?= 8000
WORKERS ?= auto
BIN := .venv/bin
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
FIND_REDIS := $(BIN)/python -c 'import shopsite.private_redis as r; r.find_program()' 2>/dev/null
PARALLEL := --numprocesses=$(WORKERS) --dist=worksteal
PYTEST := $(BIN)/pytest $(PARALLEL)
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
# uWSGI needs a C compiler, so only the tests that use it install it.
PINNED := grep -iv '^uwsgi==' requirements.txt
LOWEST := .venv/lowest
LOWEST_TESTS := tests/cache tests/reads tests/views tests/own_models tests/operating \
    --ignore=tests/operating/test_browser.py tests/site/test_pool.py tests/shops/api/test_schema.py

.PHONY: run setup redis lint test test-all test-postgresql test-faults test-lowest test-install bench soak pins

run: setup
	@exec $(BIN)/python manage.py serve --demo --port $(PORT)

setup: .venv/installed
	@test -n "$$REDIS_URL" || $(MAKE) --no-print-directory redis

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	    { echo "Python 3.11 or later is needed: try make PYTHON=python3.11" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PINNED) | $(PIP_INSTALL) -r /dev/stdin
	@touch $@

# conda-forge comes first because it changes nothing outside .venv.
redis: .venv/installed
	@$(FIND_REDIS) || { \
	    { test -n "$(CONDA)" && \
	      "$(CONDA)" create -qy -p "$(CURDIR)/.venv/redis" --override-channels -c conda-forge 'redis-server>=7' && \
	      ln -sf ../redis/bin/redis-server $(BIN)/; } || \
	    { command -v brew && brew install redis; } || \
	    { test "$$(id -u)" = 0 && command -v apt-get && apt-get update -qq && apt-get install -qqy redis-server; }; \
	    $(FIND_REDIS); } >/dev/null || \
	    { echo "Install Redis 7 or later (sudo apt install redis-server, or brew install redis), or set REDIS_URL." >&2; exit 1; }

# mypy imports the settings, which must not see or make the real data.
lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	DATABASE_URL= REDIS_URL= SHOPSITE_DATA_DIR=.mypy_cache/data $(BIN)/mypy

# ARGS goes to pytest, as in `make test ARGS="tests/views --database=postgresql"`.
test: redis lint
	$(PYTEST) -m "not own_servers" --ignore=tests/faults $(ARGS)

test-all: test test-postgresql test-faults

test-postgresql: redis
	$(PYTEST) -m "not own_servers" --database=postgresql $(ARGS)

# The slow tests, which start and break servers of their own.
test-faults: redis
	$(PIP_INSTALL) --constraint requirements.txt uwsgi
	$(PYTEST) -m own_servers $(ARGS)
	$(PYTEST) -m "not own_servers" tests/faults $(ARGS)

# The next two are apart from `test-all` because they download packages.

# The helper's tests and a few of the site's, with each dependency at its declared floor.
test-lowest: redis
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(PINNED) | $(BIN)/uv pip install --quiet --python $(LOWEST) -r -
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps \
	    --no-strip-extras pyproject.toml > $(LOWEST)/floors.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/floors.txt
	PATH="$$PATH:$(CURDIR)/$(BIN)" $(LOWEST)/bin/pytest $(PARALLEL) $(LOWEST_TESTS) $(ARGS)

# It installs what is committed.
test-install: redis
	$(PYTEST) --dist=loadgroup tests/site/check_install.py $(ARGS)

bench: redis
	$(BIN)/python -m benchmarks $(ARGS)

soak: redis
	$(BIN)/python -m tests.soak $(ARGS)

# Resolves what pyproject.toml declares to the newest versions. Run `make test` afterwards.
pins:
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install --quiet --disable-pip-version-check '.[dev]'
	{ echo "# The versions that were tested. Written by \`make pins\` from pyproject.toml."; \
	  .venv/pins/bin/pip freeze --exclude shopsite; } > requirements.txt
	rm -r .venv/pins
