# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# What the scripts share. Progress goes to stderr, so that stdout can carry a result.

set -euo pipefail
shopt -s inherit_errexit nullglob

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
SCRIPTS=$TOP/scripts
BUILD=$TOP/build
export PYTHONDONTWRITEBYTECODE=1

say() { printf '%s\n' "$*" >&2; }

die() {
	say "${0##*/}: $*"
	exit 1
}

# Make $SCRATCH, a folder that lasts as long as the script.
make_scratch() {
	mkdir -p "$BUILD"
	SCRATCH=$(mktemp -d "$BUILD/scratch.XXXXXX")
	trap 'rm -rf "$SCRATCH"' EXIT
}

# logged NAME COMMAND...: keep the output in build/log, and show the cause of a failure.
logged() {
	local log=$BUILD/log/$1.log
	shift
	mkdir -p "$BUILD/log"
	"$@" >"$log" 2>&1 && return
	{ grep -E -m5 -A3 'error:|^E: |undefined reference|\*\*\* ' "$log" || tail -n 15 "$log"; } >&2
	say "That failed. The whole output is in $log"
	return 1
}

all_bases() { awk '/^[0-9]/ { print $1 }' "$SCRIPTS/bases"; }

# base_field BASE COLUMN
base_field() {
	awk -v base="$1" -v column="$2" '$1 "" == base { print $column; found = 1 } END { exit !found }' \
		"$SCRIPTS/bases" || die "there is no series for Linux $1, only for: $(all_bases | xargs)"
}

# series_patches BASE: the patches in order, as paths under patches/.
series_patches() {
	local file
	file=$(base_field "$1" 2)
	awk '{ sub(/#.*/, "") } NF { print $1 }' "$TOP/patches/$file"
}

# kernel_version TREE: such as 6.12.122.
kernel_version() {
	if [[ -f $1/tools/perf/MANIFEST && -f $1/Makefile ]]; then
		awk -F ' *= *' '{ value[$1] = $2 } NR == 10 { exit }
			END { print value["VERSION"] "." value["PATCHLEVEL"] "." value["SUBLEVEL"] }' "$1/Makefile"
	elif [[ -f $1/tools/perf/MANIFEST && -f $1/PERF-VERSION-FILE ]]; then
		cut -d'"' -f2 "$1/PERF-VERSION-FILE"
	else
		die "${2:-$1} is not a Linux source tree: it needs a Makefile and tools/perf/MANIFEST"
	fi
}

base_of_tree() { kernel_version "$1" | cut -d. -f1,2; }

# Set PRISTINE_SRC, and BASE if it was left open. Scripts started from here on inherit both.
need_source() {
	[[ -n ${PRISTINE_SRC:-} ]] || PRISTINE_SRC=$("$SCRIPTS/get-source")
	[[ -n ${BASE:-} ]] || BASE=$(base_of_tree "$PRISTINE_SRC")
	base_field "$BASE" 1 >/dev/null
	export PRISTINE_SRC BASE
}

# Build both perfs, and export what the selftests expect.
need_both_perfs() {
	need_source
	STOCK_PERF=$("$SCRIPTS/build" stock)
	PERF=$("$SCRIPTS/build" patched)
	export PERF STOCK_PERF KERNEL_SRC=$BUILD/$BASE/patched/src
}

# plain_git ARGS...: git, whatever the user's settings are.
plain_git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
		git -c user.name=perf-anycode -c user.email= "$@"
}

# The time of the project's last commit, for files that must not depend on the clock.
source_date() {
	if [[ -n ${SOURCE_DATE_EPOCH:-} ]]; then
		echo "$SOURCE_DATE_EPOCH"
	else
		git -C "$TOP" log -1 --format=%ct 2>/dev/null || stat -c %Y "$TOP/patches/series"
	fi
}

# check NAME COMMAND...: one result line, after the command's output if it fails.
check() {
	local name=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "PASS $name"
	else
		printf '%s\n' "$output" | sed 's/^/    /'
		echo "FAIL $name: see above"
	fi
}

# suite NAME COMMAND...: run a program that prints result lines. If it dies or
# prints none, that is a failure too.
suite() {
	local name=$1 output status=0
	shift
	output=$(mktemp)
	"$@" </dev/null | tee "$output" || status=$?
	if ((status)); then
		grep -q '^FAIL ' "$output" || echo "FAIL $name: exit status $status"
	else
		grep -qE '^(PASS|FAIL|SKIP) ' "$output" || echo "FAIL $name: it ran no test"
	fi
	rm -f "$output"
}

# Pass result lines on, drop any inner totals, and end with the total.
tally() {
	local line passed=0 skipped=0 failures=()
	while IFS= read -r line || [[ -n $line ]]; do
		case $line in
		'PASS '*) passed=$((passed + 1)) ;;
		'SKIP '*) skipped=$((skipped + 1)) ;;
		'FAIL '*) failures+=("$line") ;;
		[0-9]*' passed, '*' failed'*) continue ;;
		esac
		printf '%s\n' "$line"
	done
	((${#failures[@]} == 0)) || printf 'Failed: %s\n' "${failures[@]#FAIL }"
	echo "$passed passed, ${#failures[@]} failed, $skipped skipped"
	((${#failures[@]} == 0 && passed + skipped > 0))
}
