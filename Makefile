# SPDX-License-Identifier: GPL-2.0
# Each target is one script in scripts/. `make help` prints the ## lines.

.NOTPARALLEL:
MAKEFLAGS += --no-builtin-rules --no-print-directory

# The shell leaves the ~ of KERNEL=~/linux alone in some cases.
override KERNEL := $(patsubst ~/%,$(HOME)/%,$(KERNEL))
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
override DESTDIR := $(patsubst ~/%,$(HOME)/%,$(DESTDIR))
export KERNEL PREFIX DESTDIR

ifdef SUDO_UID
SHELL := scripts/sudo-shell
endif

##
## Use
all: ## build the patched perf as build/perf
	@scripts/build patched >/dev/null && echo 'Built build/perf'
stock: ## build the unpatched perf as build/stock/perf
	@scripts/build stock >/dev/null && echo 'Built build/stock/perf'
demo: ## show stock's report and ours on the same workloads
	@scripts/demo
apply: ## patch the tree KERNEL=DIR, all or nothing
	@scripts/apply "$$KERNEL"
install: ## install under PREFIX (/usr/local) and DESTDIR
	@scripts/install
deb: ## make a Debian package in build/dist
	@scripts/deb
dist: ## make a tarball of the series in build/dist
	@scripts/dist
clean: ## remove what was built; downloads and edit trees stay
	@scripts/clean
topics: ## list the topics, with their sizes and what each needs
	@scripts/topics
help: ## list the targets
	@awk -F ':[^#]*## ' '/^##/ { print substr($$0, 4) } \
		/^[a-z-]+:.*## / { printf "  %-19s%s\n", $$1, $$2 }' Makefile

##
## Test
test: ## the new perf tests, perf's related tests, and the selftests
	@scripts/test new related selftests
test-asan: ## the new tests with ASan, UBSan and reference count checks
	@scripts/test asan
test-tsan: ## the new tests with ThreadSanitizer
	@scripts/test tsan
test-unprivileged: ## the new tests as the user nobody
	@scripts/test unprivileged
test-stock-fails: ## check that each new shell test fails on stock perf
	@scripts/test stock-fails
test-all: ## all of perf test: what passes on stock must pass
	@scripts/test all
test-all-vm: ## what did not pass in test-all, as root in a qemu guest
	@scripts/test all-vm
test-runtimes: ## real runtimes (RUNTIMES_OPTS=--debian-only for fewer)
	@scripts/test runtimes
test-builds: ## build with clang, libunwind and the fewest features
	@scripts/test builds
test-cross: ## build for arm64 and 32-bit arm; unit tests under qemu
	@scripts/test cross
test-arm64: ## the new tests, runtimes and test-harm in an arm64 guest
	@scripts/test arm64
test-topics: ## build and test each topic with only what it needs
	@scripts/test topics
test-prefixes: ## build after each patch, and run the tests that it adds
	@scripts/test prefixes
test-new-source: ## add the example source of JIT names, and try it
	@scripts/test new-source
test-package: ## install the Debian package, test it and remove it
	@scripts/test package
test-distribution: ## build Debian 13's linux-perf with the series, and test it
	@BASE=6.12 scripts/test distribution
test-release: ## all that CI leaves out; it goes on from where it stopped
	@scripts/test-release
fuzz: ## fuzz the parsers for FUZZ_SECONDS (60)
	@scripts/test fuzz
bench: ## measure ours beside stock (BENCH_OPTS=ROW for one row)
	@scripts/bench
lint: ## checkpatch, shellcheck, ruff, mypy, and the series' own checks
	@scripts/lint

##
## Work on the series
edit: ## make build/edit/BASE, git trees with one commit a patch
	@scripts/edit
refresh: ## write patches/ and MAINTAINERS.snippet
	@scripts/series.py refresh && scripts/maintainers >MAINTAINERS.snippet
mail: ## write each topic and its cover letter to build/mail/BASE
	@scripts/mail
rebase: ## move the series to the newer kernel KERNEL=PATH
	@scripts/rebase

##
## Variables: BASE=7.3|6.12  TOPICS="core moved-text"  KERNEL=TREE|TARBALL  PERF_OPTS=...
## Documentation/building.md has the rest.

.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*\#\# .*/\1/p' Makefile)
