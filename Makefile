BUILD ?= build
JOBS ?= $(shell nproc)
SHARED ?= $(abspath ../shared)
VENV ?= .venv
CLANG_TIDY ?= clang-tidy
SOURCES = $(shell git ls-files '*.cpp' '*.hpp')

.PHONY: all test test-python lint sanitize benchmark clean

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target flopcast

$(BUILD)/build.ninja:
	scripts/install-packages
	cmake -S . -B $(BUILD) -G Ninja -DFLOPCAST_SHARED=$(SHARED) $(CMAKE_FLAGS)

test: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

clean:
	rm -rf $(BUILD)
