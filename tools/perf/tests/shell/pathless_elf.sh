#!/bin/bash
# Symbols of ELF files that have no path
# SPDX-License-Identifier: GPL-2.0

# Some functions are called only through wait_for.
# shellcheck disable=SC2317

set -e

case $(uname -m) in
x86_64 | aarch64) ;;
*)
	echo "Skip: the workload has no code for $(uname -m)"
	exit 2
	;;
esac

err=0
tmp=$(mktemp -d /tmp/__perf_test.pathless_elf.XXXXX)
chmod 755 "$tmp"

cleanup() {
	trap - EXIT TERM INT
	# Workloads end with their input.
	exec 3>&-
	jobs -p | xargs -r kill 2> /dev/null || true
	wait
	rm -rf "$tmp"
}

trap 'cleanup; exit 1' EXIT TERM INT

fail() {
	echo "Failed: $*"
	err=1
}

# Copies, which any user can run.
cp "$(command -v perf)" "$tmp/perf"
cp "$(command -v "${PERF_WORKLOAD:-perf}")" "$tmp/original"
perf=$tmp/perf

id=$(HOME=$tmp "$perf" buildid-list -i "$tmp/original" 2> /dev/null || true)
if [ -z "$id" ]; then
	echo "Skip: perf has no build id"
	cleanup
	exit 2
fi

# What runs a command as the user of the case.
as_user=()
spin=(test -w pathless spin)

is_privileged() {
	[ "$(id -u)" = 0 ]
}

drop_privileges() {
	if is_privileged; then
		as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	fi
}

# Each case has a folder of its own, with its own cache and a copy of the workload.
begin() {
	echo "$1"
	HOME=$(mktemp -d "$tmp/case.XXXXX")
	cd "$HOME"
	cp "$tmp/original" prog
	mkfifo input
	: > pids
	[ ${#as_user[@]} = 0 ] || chown -R 65534:65534 .
	exec 3<> input
}

start() {
	"${as_user[@]}" "$@" < input 3>&- >> pids &
}

wait_for() {
	for _ in $(seq 500); do
		"$@" && return
		sleep 0.02
	done
	fail "timed out waiting for: $*"
}

is_spinning() {
	[ "$(wc -l < pids)" -ge "${1:-1}" ]
}

cpu_ticks() {
	cut -d ' ' -f 14 "/proc/$1/stat"
}

has_run_until() {
	[ "$(cpu_ticks "$1")" -ge "$2" ]
}

# Wait until the newest workload has had a tenth of a second of CPU time more.
let_it_run() {
	local pid

	pid=$(tail -n 1 pids)
	wait_for has_run_until "$pid" $(($(cpu_ticks "$pid") + $(getconf CLK_TCK) / 10))
}

record=("$perf" record -o perf.data -e cpu-clock:u -F 1000 --no-bpf-event)

launch() {
	start "${record[@]}" "$@" 2> stderr
	recorder=$!
	wait_for is_spinning
	let_it_run
}

# The command that perf record runs tells that recording has begun, and lasts as long.
attach() {
	start "${record[@]}" "$@" -p "$(cat pids)" -- sh -c ': > attached; exec cat' 2> stderr
	recorder=$!
	wait_for test -e attached
	let_it_run
}

finish() {
	exec 3>&-
	wait
}

holds() {
	find "/proc/$recorder/fd" -lname "$1" 2> /dev/null | grep -q .
}

# count SYMBOL [FILE]
count() {
	"${as_user[@]}" "$perf" script -i "${2:-perf.data}" -F ip,sym | grep -c " $1\$" || true
}

expect_named() {
	[ "$(count pathless_loop "$1")" -ge 20 ] ||
		fail "pathless_loop is not named in ${1:-perf.data}"
}

is_cached() {
	[ -e ".debug/.build-id/${id:0:2}/${id:2}" ]
}

test_memfd() {
	local option options=(-b --buildid-all --mmap2-buildids --mmap2-buildid-all)

	begin "A program in a memfd, launched $*"
	launch "$@" ./prog test -w pathless -- memfd app prog "${spin[@]}"
	finish
	expect_named
	cmp prog ".debug/.build-id/${id:0:2}/${id:2}/elf" || fail "the cache has another file"

	"$perf" inject -h 2>&1 | grep -q -e --aslr && options+=(--aslr)
	"$perf" inject -h 2>&1 | grep -q -e --jit && options+=(--jit)
	for option in "${options[@]}"; do
		"${as_user[@]}" "$perf" inject "$option" -i perf.data -o "inject$option.data"
		expect_named "inject$option.data"
	done
}

test_call_graph() {
	if ! "$perf" check feature -q libdw-dwarf-unwind &&
	   ! "$perf" check feature -q libunwind; then
		echo "Skip call graphs: perf is built with no DWARF unwinder"
		return
	fi

	begin "DWARF call graphs in a memfd"
	launch -F 300 --call-graph dwarf,32768 \
		./prog test -w pathless -- memfd app prog "${spin[@]}"
	finish
	"$perf" script -i perf.data --no-inline -F ip,sym > samples
	awk -v RS= '/ pathless_loop\n/ && / main\n/' samples | grep -q . ||
		fail "no stack leads from pathless_loop to main()"
}

test_hostile_name() {
	begin "A memfd's name does not lead out of the cache"
	launch ./prog test -w pathless -- memfd /../../escaped prog "${spin[@]}"
	finish
	expect_named
	[ -z "$(find "$tmp" -name 'escaped*' -not -path '*/.debug/*')" ] || fail "it does"
}

test_other_files() {
	begin "A file that is gone keeps no other out of the cache"
	make_upgrade next
	# Its name sorts first, and it is deleted too late to be saved.
	cp prog gone
	"${record[@]}" -q --buildid-all -- sh -c "./gone ${spin[*]}; rm gone; ./next ${spin[*]}" \
		< /dev/null > /dev/null
	"$perf" buildid-cache -l | grep -q '/next$' || fail "it does"
}

test_no_cache() {
	begin "$1 saves nothing"
	launch "$1" ./prog test -w pathless -- memfd app prog "${spin[@]}"
	finish
	! is_cached || fail "the file is in the cache"
}

test_deleted_attached() {
	begin "A deleted program, attached $*"
	start ./prog "${spin[@]}"
	wait_for is_spinning
	rm prog
	attach "$@"
	# Some options look at the process only now, so it has to outlive perf.
	kill "$recorder"
	wait "$recorder" || true
	finish
	expect_named
}

# test_library open|close
test_library() {
	begin "A deleted library, attached, descriptor: $1"
	# Another build id, so that the program does not stand in for the library.
	mv prog lib
	make_upgrade prog
	start ./prog test -w pathless map "$1" lib
	wait_for is_spinning
	rm lib
	attach
	finish

	if [ "$1" = open ] || { is_privileged && [ ${#as_user[@]} = 0 ]; }; then
		expect_named
		return
	fi

	grep -q CAP_CHECKPOINT_RESTORE stderr || fail "no word of the file that was not saved"
	"${as_user[@]}" "$perf" buildid-cache -a "$tmp/original"
	expect_named
}

# The same code, with another name for the loop and another build id.
make_upgrade() {
	local note

	LC_ALL=C sed s/pathless_loop/upgraded_loop/g "$tmp/original" > "$1"
	note=$(LC_ALL=C grep -obUaP '\x03\x00\x00\x00GNU\x00' "$1" | cut -d : -f 1 | head -n 1)
	printf 'next' | dd of="$1" bs=1 seek=$((note + 8)) conv=notrunc status=none
	chmod 755 "$1"
}

test_upgrade() {
	local old new

	begin "A program is upgraded while it runs, and the new version starts $*"
	make_upgrade next
	mkfifo upgraded
	launch "$@" -- sh -c "exec 4<&0; ./prog ${spin[*]} <&4 &
		cat upgraded; ./prog ${spin[*]}; wait"
	mv next prog
	wait_for holds '*/prog (deleted)'
	: > upgraded
	wait_for is_spinning 2
	let_it_run
	finish

	"${as_user[@]}" "$perf" script -i perf.data -F pid,ip,sym > samples
	{ read -r old; read -r new; } < pids
	grep -q "^ *$old .* pathless_loop$" samples || fail "the old version has no names"
	grep -q "^ *$new .* upgraded_loop$" samples || fail "the new version has no names"
	! grep -q -e "^ *$old .* upgraded_loop$" -e "^ *$new .* pathless_loop$" samples ||
		fail "one version has the other's names"
}

# test_renamed FROM TO OPTION...
test_renamed() {
	begin "An upgrade renames $1 ${*:3}"
	"${as_user[@]}" mkdir dir
	mv prog dir
	make_upgrade next
	start dir/prog "${spin[@]}"
	wait_for is_spinning
	attach "${@:3}"
	mv "$1" "$2"
	mkdir -p dir
	mv next dir/prog
	wait_for holds "$HOME/$2*"
	finish
	expect_named
}

test_budget() {
	begin "A file that is too large is not saved"
	truncate -s 3G prog
	start ./prog "${spin[@]}"
	wait_for is_spinning
	rm prog
	attach
	finish
	! is_cached || fail "it is"
	grep -q "GiB in all" stderr || fail "no word of the limit"
}

test_many_memfds() {
	local searches

	begin "A JIT's memfds are not all searched for"
	start ./prog test -w pathless jit 200
	wait_for is_spinning
	attach -v
	finish
	searches=$(grep -c "^Searched in vain" stderr || true)
	[ "$searches" = 16 ] || fail "$searches searches"
}

# expect_in_top SYMBOL OPTION...
expect_in_top() {
	wait_for is_spinning
	# stdbuf preloads a library, to which a sanitizer would object.
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 stdbuf -oL \
		"$perf" top --stdio -d 1 -e cpu-clock:u "${@:2}" -p "$(cat pids)" \
		< input 3>&- > out 2>&1 &
	wait_for grep -qs "$1" out
	jobs -p | xargs -r kill 2> /dev/null || true
	finish
}

test_top() {
	begin "perf top"
	start ./prog test -w pathless -- memfd app prog "${spin[@]}"
	expect_in_top pathless_loop
}

test_top_caller() {
	local cc=(cc -O0 -fno-omit-frame-pointer "-Wl,--build-id" -x c -)

	if ! command -v cc > /dev/null || ! is_privileged; then
		echo "Skip callers in perf top: they need root and a C compiler"
		return
	fi

	begin "perf top, a deleted library that is only a caller"
	echo 'void deleted_caller(void (*f)(void)) { f(); }' | "${cc[@]}" -shared -fPIC -o lib.so
	"${cc[@]}" -x none "$PWD/lib.so" -o caller <<-'END'
	#include <stdio.h>
	#include <unistd.h>
	void deleted_caller(void (*f)(void));
	static void spin(void) { printf("%d\n", getpid()); fflush(stdout); for (;;); }
	int main(void) { unlink("lib.so"); deleted_caller(spin); }
	END
	start ./caller
	expect_in_top deleted_caller -g
}

export HOME
test_memfd
test_upgrade
# Where build ids are in mmap events by default, the table is the other way to record them.
test_memfd --no-buildid-mmap
test_upgrade --no-buildid-mmap
test_call_graph
test_hostile_name
test_other_files
test_no_cache -N
test_no_cache -B
test_deleted_attached
test_deleted_attached --overwrite
test_deleted_attached --tail-synthesize
test_renamed dir/prog dir/old --no-buildid-mmap
test_renamed dir/prog dir/old
test_renamed dir old --no-buildid-mmap
test_budget
test_library close
test_top
test_top_caller

drop_privileges
if "${as_user[@]}" "$perf" stat -e cpu-clock:u true 2> /dev/null; then
	echo "Without privileges:"
	test_memfd
	test_deleted_attached
	test_renamed dir/prog dir/old --no-buildid-mmap
	test_many_memfds
	test_library open
	test_library close
else
	echo "Skip the cases without privileges: perf_event_paranoid forbids them"
fi

cleanup
exit $err
