# The front door. CMake does the building, in $(BUILD).
BUILD ?= build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
C_FILES := $(sort $(shell find src tests examples bench -name '*.[ch]'))

.PHONY: all install deb cross guest perf-suite docs demo test-programs test test-slow bench check-derived fuzz lint format clean

all: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j$(JOBS)

$(BUILD)/build.ninja:
	@tools/install-packages build
	cmake -S . -B $(BUILD) -G Ninja $(CMAKE_FLAGS)

install: all
	DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)'

deb: all
	@tools/install-packages deb
	cd $(BUILD) && cpack

cross:
	@tools/install-packages build cross
	@$(MAKE) BUILD=$(BUILD)/arm64 CMAKE_FLAGS='$(CMAKE_FLAGS) --toolchain $(CURDIR)/cmake/arm64.cmake'

# Boots Debian's kernels under QEMU. The arm64 build there is made quickly, not to run quickly.
guest: all
	@tools/install-packages guest
	@root=$$(python3 tools/fetch_debian.py arm64 root) && cmake -S . -B $(BUILD)/guest -G Ninja \
		--toolchain $(CURDIR)/cmake/arm64.cmake -DCMAKE_SYSROOT=$$root -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_FLAGS=-O1 -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)/guest -j$(JOBS) --target sear
	SEAR_BUILD=$(abspath $(BUILD)) pytest tests/guest/suite.py $(TESTS)

# perf's own shell tests. CI leaves out those that need a guest, which take minutes.
perf-suite: test-programs
	@tools/install-packages guest more-tests
	SEAR_BUILD=$(abspath $(BUILD)) pytest tests/test_perf_suite.py tests/guest/perf_scripts.py

# The end of the compatibility page comes from the option tables.
docs: all
	sed -i '/^| Command that sear lacks/,$$d' docs/compatibility.md
	$(BUILD)/sear help --compatibility >>docs/compatibility.md

demo: all
	$(CC) -O2 -g examples/words.c -o $(BUILD)/words
	$(BUILD)/sear run -o $(BUILD)/demo.data $(BUILD)/words
	$(BUILD)/sear export -i $(BUILD)/demo.data -o $(BUILD)/demo.html
	@echo "Open $(BUILD)/demo.html in a web browser, or run: $(BUILD)/sear report -i $(BUILD)/demo.data"

test-programs: all
	@tools/install-packages test
	@cmake --build $(BUILD) -j$(JOBS) --target unit-tests

# One worker more than there are CPUs uses the time in which tests wait.
PYTEST = SEAR_BUILD=$(abspath $(BUILD)) pytest -n $$(($(JOBS) + 1)) --dist loadfile
test: test-programs
	$(PYTEST) -m 'not slow' $(TESTS)

test-slow: test-programs
	$(PYTEST) -m slow $(TESTS)

bench: all
	@tools/install-packages bench
	python3 bench/run.py $(BUILD)/sear $(BUILD)/bench $(ONLY)

# Compares the rules that are derived from instructions with the unwind tables of BINARIES.
BINARIES ?= $(foreach name,libc.so.6 libstdc++.so.6,$(shell $(CC) -print-file-name=$(name))) \
	$(shell $(CC) -print-prog-name=cc1plus) \
	$(wildcard $(addprefix /usr/aarch64-linux-gnu/lib/,libc.so.6 libstdc++.so.6))
check-derived: all
	@cmake --build $(BUILD) -j$(JOBS) --target check_derived
	$(BUILD)/check_derived $(BINARIES)

# Each target runs for a million inputs, or at most for SECONDS; ONLY chooses among them.
SECONDS ?= 600
fuzz:
	@tools/install-packages fuzz
	@$(MAKE) BUILD=$(BUILD)/fuzz CMAKE_FLAGS='-DCMAKE_C_COMPILER=clang -DSEAR_FUZZ=ON -DSEAR_SANITIZE=address,undefined'
	@cmake --build $(BUILD)/fuzz -j$(JOBS) --target fuzzer
	tools/fuzz $(BUILD)/fuzz $(SECONDS) $(ONLY)

# The analyzer follows the paths of a function until it has used this many nodes. Its time grows
# with the number, and its default of 225,000 would take longer than all the tests.
ANALYZER_NODES ?= 12000
TIDY = clang-tidy --quiet --extra-arg=-Wno-ignored-optimization-argument \
	$(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES))
BPF_FILES = $(wildcard src/*/bpf/*.c)
ARM64_FILES = $(wildcard tests/programs/arm64_*.c)
PRELOAD_FILES = $(wildcard src/capture/preload/*.c)
LONE_FILES = $(filter tests/programs/%.c tests/released/%.c examples/%.c bench/%.c,$(C_FILES))
lint: all
	@tools/install-packages test lint
	@clang-format --dry-run --Werror $(C_FILES)
	python3 tools/check_layers.py src
	black --check --quiet bench python tests tools
	flake8 bench python tests tools
	mypy --strict bench python tools
	@# Debian's eslint needs this path under any node but Debian's.
	NODE_PATH=/usr/share/nodejs eslint --format unix web
	tsc -p web
	shellcheck .ci/run bench/make-recordings tests/guest/init tests/released/make-files tools/fuzz \
		tools/install-packages tools/write-manual
	@python3 tools/tidy.py $(BUILD) \
		$(filter-out $(BPF_FILES) $(PRELOAD_FILES) $(LONE_FILES) %.h,$(C_FILES)) -- $(TIDY)
	@$(TIDY) $(filter-out $(ARM64_FILES),$(LONE_FILES)) -- -D_GNU_SOURCE=
	@$(TIDY) $(PRELOAD_FILES) -- -D_GNU_SOURCE -Isrc
	@$(TIDY) $(ARM64_FILES) -- -target aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include
	@$(TIDY) $(BPF_FILES) -- -target bpf -Isrc -DFOR_$(shell uname -m) \
		-idirafter /usr/include/$(shell $(CC) -print-multiarch)

format:
	@clang-format -i $(C_FILES)
	black --quiet bench python tests tools

clean:
	rm -rf $(BUILD)
