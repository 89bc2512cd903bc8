# make        builds build/pointmill
# make demo   labels an example room
# make test   runs the C++ and Python tests; PRESET=sanitize does so under sanitizers
# make gpu    runs the GPU tests, compute-sanitizer and a short benchmark, on a GPU host
# make lint   checks format, includes and types, and runs clang-tidy
PRESET ?= release
JOBS ?= $(shell nproc)
PYTHON ?= python3
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

BUILD := $(if $(filter sanitize,$(PRESET)),build-sanitize,build)
VENV := .deps/venv
# CMake writes this file last, and repeats the configuration itself when its inputs change.
CONFIGURED := $(BUILD)/compile_commands.json
COMPILE := cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo test gpu lint clean
.NOTPARALLEL:

all: $(CONFIGURED)
	$(COMPILE) --target pointmill_cli pointmill_formats

demo: $(CONFIGURED)
	$(COMPILE) --target pointmill_cli pointmill_formats example_room bench_read
	$(BUILD)/example_room $(BUILD)/room.ply
	$(BUILD)/pointmill label examples/pointnet_s3dis $(BUILD)/room.ply -o $(BUILD)/room_labelled.ply
	@echo "The labelled room is $(BUILD)/room_labelled.ply"

test: $(CONFIGURED) $(VENV)/ready
	$(COMPILE)
	$(BUILD)/pointmill_tests --gtest_brief=1
	POINTMILL=$(abspath $(BUILD)/pointmill) $(VENV)/bin/python -m pytest --numprocesses $(JOBS)

gpu: $(CONFIGURED)
	$(COMPILE)
	tools/gpu_suite $(BUILD)

lint: $(CONFIGURED) $(VENV)/ready
	tools/lint

clean:
	rm -rf build build-sanitize

$(CONFIGURED):
	cmake --preset $(PRESET)

$(VENV)/ready: tools/requirements.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
