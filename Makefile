BUILD ?= build
JOBS ?= $(shell nproc)
SHARED ?= $(abspath ../shared)
VENV ?= .venv
PREFIX ?= /usr/local
SANITIZE ?= address,undefined
CLANG_TIDY ?= clang-tidy
comma := ,

.PHONY: all test package test-python lint sanitize benchmark install clean

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target flopcast

$(BUILD)/build.ninja:
	scripts/install-packages
	cmake -S . -B $(BUILD) -G Ninja -DFLOPCAST_SHARED=$(SHARED) $(CMAKE_FLAGS)

test: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

$(VENV)/bin/pip:
	scripts/install-packages python3-dev python3-venv
	python3 -m venv $(VENV)

package: all $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --no-compile --config-settings build-dir=$(BUILD)-wheel '.[frameworks]'

# The installed package, and the suites that need JAX, PyTorch, TensorFlow, a model or a browser.
test-python: package
	scripts/install-packages $$(cat scripts/packages-browser.txt)
	FLOPCAST_SHARED=$(SHARED) $(VENV)/bin/python -m pytest -ra tests/python tests/frameworks

lint: $(BUILD)/build.ninja $(VENV)/bin/pip
	scripts/install-packages clang-format clang-tidy
	$(VENV)/bin/pip install --quiet ruff mypy numpy nanobind
	git ls-files '*.cpp' '*.hpp' | xargs clang-format --dry-run --Werror
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	cmake -S . -B $(BUILD)/lint -G Ninja -DFLOPCAST_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python
	git ls-files '*.cpp' | xargs -P $(JOBS) -n 4 $(CLANG_TIDY) -p $(BUILD)/lint --quiet \
	  --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-error

sanitize:
	$(MAKE) test BUILD=$(BUILD)/$(subst $(comma),-,$(SANITIZE)) CMAKE_FLAGS=-DFLOPCAST_SANITIZE=$(SANITIZE)

benchmark: package
	scripts/install-packages time
	$(VENV)/bin/python benchmarks/run.py --build $(BUILD)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf $(BUILD) $(BUILD)-wheel
