PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TRANSFORMERS_5 := $(VENV)/transformers-5
# The models are tiny, so several processes of one thread beat one of several.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest

# Compiling only what gets imported is minutes quicker, if the bytecode may be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-transformers-4 test-transformers-5 test-language-model lint

demo: $(VENV)/.installed
	$(BIN)/mihakk demo

test: test-transformers-4 test-transformers-5

# Left to itself, xdist runs the files with the fewest tests last, and those are the slowest.
test-transformers-4: $(VENV)/.compiled
	$(PYTEST) --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The guides and the commands' contract start many processes, so they run under 4 alone.
test-transformers-5: $(VENV)/.compiled $(TRANSFORMERS_5)/.installed
	PYTHONPATH=$(abspath $(TRANSFORMERS_5)) $(PYTEST) -m transformers -p no:cacheprovider \
		--ignore tests/test_docs.py --ignore tests/cli/test_contract.py

# Not part of `make test`: it downloads a model, and takes minutes.
test-language-model: $(VENV)/.installed-dev $(TRANSFORMERS_5)/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt fastapi uvicorn python-multipart
	MIHAKK_REAL_SERVER=1 PYTHONPATH=$(abspath $(TRANSFORMERS_5)) $(PYTEST) tests/victims/test_real_server.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,lora,onnx,openai,tensorflow,timm]'
	@# ART writes its settings at first import, and fails if two processes do so at once.
	$(BIN)/python -c 'import art'
	touch $@ $(VENV)/.installed

# One process compiles what the tests import, where three would each do it.
$(VENV)/.compiled: $(VENV)/.installed-dev
	$(PYTEST) --collect-only -qq
	touch $@

# flair holds the environment at transformers 4, so 5 goes into a folder that can come before it.
$(TRANSFORMERS_5)/.installed: constraints-transformers-5.txt | $(BIN)/python
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --target $(@D) --requirement $<
	touch $@
