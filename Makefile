# Every target builds .venv from the lock first, if it is missing or stale. In an active conda environment
# made from environment.yml, they use that environment instead.
PYTHON ?= python3
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/bnp)),)
BIN := $(CONDA_PREFIX)/bin
else
BIN := .venv/bin
ENV := .venv/.installed
endif

.PHONY: figures test lint bench book lab lock clean

figures: $(ENV)
	$(BIN)/bnp reproduce

test: $(ENV)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(ENV)
	OPENBLAS_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/python -m benchmarks $(PARTS)

book: $(ENV) build/node_modules/@mathjax/mathjax-tex-font
	$(BIN)/sphinx-build -q -E -W --keep-going -c docs -d build/doctrees . build/book
	@echo "Open build/book/index.html"

lab: $(ENV)
	PATH="$(abspath $(BIN)):$$PATH" jupyter lab notebooks/00_start_here.ipynb

lock:
	uv pip compile -q pyproject.toml --all-extras --upgrade --universal --python-version 3.14 --no-annotate \
		--custom-compile-command "make lock" -o requirements.lock

clean:
	rm -rf .venv build bnp/__pycache__ bnp/*/__pycache__ bnp/*/*/__pycache__

# Without npm (of Node.js 26), the book's pages load MathJax from the web instead.
build/node_modules/@mathjax/mathjax-tex-font:
	-npm install --silent --no-save --prefix build mathjax@4.1.3 @mathjax/mathjax-tex-font@4.1.3

.venv/.installed: requirements.lock pyproject.toml .python-version
	$(PYTHON) -c "import sys; sys.exit('Python 3.14 or newer is needed: set PYTHON.' if sys.version_info < (3, 14) else 0)"
	$(PYTHON) -m venv --clear .venv
	.venv/bin/pip install -q --no-deps -r requirements.lock -e .
	touch $@
