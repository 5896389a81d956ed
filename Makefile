PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CPP := $(wildcard wincli/kernels/native/*.[ch]pp)
LOWEST := build/lowest
SANITIZED := build/sanitized
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: demo test test-large test-lowest test-sanitize lint bench generated clean

demo: $(VENV)/.wincli
	$(BIN)/wincli reduce-window samples/in.npy --window 2,2 --padding same --format csv

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-large: $(VENV)/.test
	$(BIN)/pytest -q -m large

# Only wincli's own dependencies are held to their lower bounds. The tests' readers then fit around them.
test-lowest: $(VENV)/.test
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install -q --python $(LOWEST) --resolution lowest-direct -r pyproject.toml --all-extras
	$(BIN)/uv pip freeze -q --python $(LOWEST) > $(LOWEST)/constraints.txt
	$(BIN)/uv pip install -q --python $(LOWEST) -c $(LOWEST)/constraints.txt --group test .
	$(LOWEST)/bin/pytest -q -n auto --maxprocesses 4 tests/test_docs.py tests/test_released.py tests/formats

# Needs GCC. Python itself is not instrumented, so the runtimes are preloaded and its leaks are ignored.
test-sanitize: $(VENV)/.test
	WINCLI_CXXFLAGS="-O1 -g1 $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" \
		$(BIN)/pip install -q --no-deps --upgrade --target $(SANITIZED) .
	export PYTHONPATH=$(SANITIZED) PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" && \
		WINCLI_KERNELS=baseline $(BIN)/wincli --version && \
		$(BIN)/pytest -q -n auto --maxprocesses 4 --capture=sys -k "not numpy" tests/operations/test_*_properties.py tests/kernels/test_kernels.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ARGS="core -k max"` runs a part.
bench: $(VENV)/.bench
	$(BIN)/python -m compileall -q wincli
	$(BIN)/python -m benchmarks $(ARGS)

# The files that are made from the code.
generated: $(VENV)/.wincli
	for shell in bash zsh fish; do $(BIN)/wincli completion $$shell > completions/wincli.$$shell; done
	$(BIN)/python docs/make_picture.py

clean:
	rm -rf $(VENV) build wincli/kernels/native/*.so

$(VENV)/.wincli: pyproject.toml setup.py $(CPP)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	rm -f wincli/kernels/native/*.so
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q wincli
	touch $@

# By name, wincli is the copy that is installed, so it is not built again.
# s3fs needs an older botocore than the newest boto3 does, and pip searches for over ten minutes unless told.
$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.wincli
	$(BIN)/pip install -q "wincli[all]"
	echo "boto3<=$$($(BIN)/python -c 'import botocore; print(botocore.__version__)')" > $(VENV)/constraints.txt
	$(BIN)/pip install -q --group $* -c $(VENV)/constraints.txt
	touch $@
