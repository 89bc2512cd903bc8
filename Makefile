# make        builds build/pointmill
# make demo   labels an example room
# make python builds the Python package in build/site
# make test   runs the C++ and Python tests; PRESET=sanitize or threads does so under sanitizers
# make fuzz   fuzzes the readers, with Clang; FUZZ=ARGUMENTS go to tools/fuzz.py
# make frameworks  installs PyTorch, JAX and Ray for those tests that skip without them
# make gpu    runs the GPU tests, compute-sanitizer and a short benchmark, on a GPU host
# make lint   checks format, includes and types, and runs clang-tidy; TIDY=PATHS narrows that
PRESET ?= release
JOBS ?= $(shell nproc)
PYTHON ?= python3
CLANG ?= clang++
TIDY ?= .
export LSAN_OPTIONS ?= suppressions=$(abspath tests/leaks.txt):print_suppressions=0
export TSAN_OPTIONS ?= suppressions=$(abspath tests/races.txt)
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

BUILD := $(if $(filter release ci,$(PRESET)),build,build-$(PRESET))
VENV := .deps/venv
# CMake writes this file last, and repeats the configuration itself when its inputs change.
CONFIGURED := $(BUILD)/compile_commands.json
WITH_PYTHON := $(BUILD)/python/cmake_install.cmake
COMPILE := cmake --build $(BUILD) --parallel $(JOBS)
PYTEST := POINTMILL=$(abspath $(BUILD)/pointmill) $(VENV)/bin/python -m pytest \
  --numprocesses $(JOBS) --dist loadgroup

.PHONY: all demo python frameworks test fuzz gpu lint clean
.NOTPARALLEL:

all: $(CONFIGURED)
	$(COMPILE) --target pointmill_cli pointmill_installed

demo: $(CONFIGURED)
	$(COMPILE) --target pointmill_cli pointmill_formats example_room bench_read
	$(BUILD)/example_room $(BUILD)/room.ply
	$(BUILD)/pointmill label examples/pointnet_s3dis $(BUILD)/room.ply -o $(BUILD)/room_labelled.ply
	@echo "The labelled room is $(BUILD)/room_labelled.ply"

python: $(WITH_PYTHON)
	$(COMPILE) --target _native bench_calls
	cmake --install $(BUILD) --component python --prefix $(BUILD)/site >/dev/null

frameworks: $(VENV)/ready
	$(VENV)/bin/uv pip install --quiet --python $(VENV) -r tools/requirements-frameworks.txt

test: python
	$(COMPILE)
	$(BUILD)/pointmill_tests --gtest_brief=1
	$(PYTEST)

# The tests of the usual build write the seeds.
fuzz: python
	$(COMPILE)
	test -d build/seeds || $(PYTEST) --basetemp build/seeds
	CXX=$(CLANG) cmake --preset fuzz
	cmake --build build-fuzz --parallel $(JOBS) --target pointmill_fuzz
	$(VENV)/bin/python tools/fuzz.py --seeds build/seeds $(FUZZ)

gpu: python
	$(COMPILE)
	tools/gpu_suite $(BUILD)

lint: $(WITH_PYTHON)
	tools/lint $(TIDY)

clean:
	rm -rf build build-sanitize build-threads build-fuzz

$(CONFIGURED):
	cmake --preset $(PRESET)

$(WITH_PYTHON): | $(CONFIGURED) $(VENV)/ready
	cmake $(BUILD) -DPOINTMILL_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python

$(VENV)/ready: tools/requirements.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
