PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: test test-slow lint run bench

# Arguments for pytest go in TESTS, for example: make test TESTS="tests/model -x"
test: MARKED := not slow
test-slow: MARKED := slow
test test-slow: .venv/.test
	"$(BIN)/pytest" --numprocesses=auto --maxprocesses=8 --dist=worksteal -m "$(MARKED)" $(TESTS)

lint: .venv/.lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# Grinds a sample project with a scripted agent, or with REPO=path that repository with your own agent.
# Neither this make's variables nor the tool's virtualenv may reach the project's own checks.
run: WITHOUT_MAKE := unset MAKEFLAGS MAKELEVEL MAKEOVERRIDES MFLAGS REPO ARGS;
run: .venv/.tool
ifdef REPO
	@$(WITHOUT_MAKE) cd "$(patsubst ~/%,$(HOME)/%,$(REPO))" && "$(BIN)/git-grind" run $(ARGS)
else
	@$(WITHOUT_MAKE) sh sample/run.sh "$(BIN)" $(ARGS)
endif

bench: .venv/.test
	"$(BIN)/python" -m tests.bench $(BENCH)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "git grind needs Python 3.11 or later; name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -f $@; false; }

.venv/.tool: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[$*]'
	@touch $@ .venv/.tool
