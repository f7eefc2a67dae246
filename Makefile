PYTHON ?= python3
BIN := .venv/bin
# Where Python may not cache bytecode by itself, every command would compile torch anew.
COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --constraint .venv/constraints.txt $(COMPILE)
REPORT_CHECKERS := chromium poppler-utils texlive-latex-base texlive-latex-recommended

.PHONY: install install-all demo test test-full test-gpu lint docs bench

install: .venv/installed

# Pyserini is large and needs Java 21, so its tests skip without this.
install-all: .venv/installed-dev
	$(INSTALL) --quiet --editable ".[lucene]"

demo: install
	@$(BIN)/radi demo $(if $(DATA),--data "$(DATA)")

test: .venv/installed-dev
	$(BIN)/pytest -n 2 -m "not slow and not gpu" --durations 20

# The report's slow tests open its page in Chromium, and compile and read its LaTeX.
test-full: install-all
	@for program in chromium pdflatex pdftotext; do command -v $$program >/dev/null || { \
		echo "Some tests need $$program; on Debian: apt-get install $(REPORT_CHECKERS)"; break; }; done
	$(BIN)/pytest -n 2 -m "not gpu"

test-gpu: .venv/installed-dev
	$(BIN)/pytest -m gpu

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install-all
	PATH="$(CURDIR)/$(BIN):$$PATH" benchmarks/all.sh "$(or $(DATA),sample)" "$(or $(CORPUS),sample)" runs/bench $(ONLY)

docs: install
	$(BIN)/python -m radi.config.reference > docs/configuration.md

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("radi needs Python 3.10 or later; try make PYTHON=python3.12" if sys.version_info < (3, 10) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/constraints.txt: constraints.txt | $(BIN)/uv
	PYTHONPATH=. $(BIN)/python scripts/pick_torch.py $(BIN)/uv $@

.venv/installed: pyproject.toml .venv/constraints.txt
	$(INSTALL) --quiet --editable ".[dense]"
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --quiet --editable ".[dense,endpoint,lora,wandb,tensorboard,dev]"
	@touch $@
