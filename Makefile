BUILD ?= build
JOBS ?= $(shell nproc)
SHARED ?= $(abspath ../shared)

.PHONY: all test clean

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target flopcast

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja -DFLOPCAST_SHARED=$(SHARED) $(CMAKE_FLAGS)

test: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

clean:
	rm -rf $(BUILD)
