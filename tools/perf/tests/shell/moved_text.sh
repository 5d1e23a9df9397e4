#!/bin/bash
# Text that was moved to other memory keeps its names (exclusive)
# SPDX-License-Identifier: GPL-2.0

# The ways to record are called through a variable.
# shellcheck disable=SC2317 source=lib/hugetlb.sh
. "$(dirname "$0")"/lib/hugetlb.sh
enter_private_mounts "$0" "$@"

# PERF_WORKLOAD lets a perf that lacks the workload be put to the test.
workload=("${PERF_WORKLOAD:-perf}" test -w movetext ms=60)
record=(record -q -e cpu-clock:u -F 2000)
record_options=()
err=0
passed=0
pid=

tmp=$(mktemp -d /tmp/__perf_test.moved_text.XXXXX) || exit 1
data=$tmp/perf.data
export PERF_CONFIG=$tmp/config DEBUGINFOD_URLS=
printf '[buildid]\n\tdir = %s\n' "$tmp/cache" > "$PERF_CONFIG"

end_process() {
	if [ -n "$pid" ]; then
		kill -KILL "$pid"
		wait "$pid"
		rm -f "/tmp/perf-$pid.map"
	fi 2> /dev/null
	pid=
}

cleanup() {
	trap - EXIT TERM INT
	end_process
	umount "$tmp/huge" 2> /dev/null
	hugetlb_release
	rm -rf "$tmp"
}
trap cleanup EXIT
trap 'cleanup; exit 1' TERM INT

pass() {
	echo "$1 [Success]"
	passed=$((passed + 1))
}

fail() {
	echo "$1 [Failed: $2]"
	err=1
}

skip() {
	echo "$1 [Skipped: $2]"
}

# check NAME COMMAND...
check() {
	if "${@:2}"; then
		pass "$1"
	else
		fail "$1" "${*:2}"
	fi
}

# Succeeds once process $1 has stopped itself, fails once it has gone.
wait_for_stop() {
	local state

	while read -r _ _ state _ 2> /dev/null < "/proc/$1/stat" && [ "$state" != Z ]; do
		[ "$state" = T ] && return 0
		sleep 0.01
	done
	return 1
}
export -f wait_for_stop

# start COMMAND...: if it does not stop itself, returns its exit status.
start() {
	local status

	"$@" &
	pid=$!
	wait_for_stop "$pid" && return 0
	wait "$pid"
	status=$?
	pid=
	return $((status ? status : 1))
}

# Record the stopped process up to its next stop.
resume() {
	# shellcheck disable=SC2016
	perf "${record[@]}" "${record_options[@]}" -o "$data" -p "$pid" -- \
		bash -c 'kill -CONT "$0" && wait_for_stop "$0"' "$pid"
}

# The ways to record a command into $data. Status 2 is a skip.
attached() {
	start "$@" stop=after && resume
}

attached_early() {
	start "$@" stop=before && resume
}

launched() {
	perf "${record[@]}" "${record_options[@]}" -o "$data" -- "$@"
}

# A recording with the kernel's events alone, as older versions of perf make them.
unaided() {
	cp "$PERF_CONFIG" "$tmp/off"
	printf '[core]\n\trecover-moved-text = false\n' >> "$tmp/off"
	PERF_CONFIG=$tmp/off launched "$@"
}

# Forget the recorded processes, once the recording has been looked at.
finish() {
	local recorded

	end_process
	for recorded in $(perf script -i "$data" -F pid 2> /dev/null | sort -u); do
		rm -f "/tmp/perf-$recorded.map"
	done
}

# names SYMBOL...: each has ten samples or more, and any raw address counts as
# [unknown]. No more than a stray sample has another of the workload's names.
names() {
	perf script -i "$data" -F ip,sym -G 2> /dev/null | awk -v want="$*" '
		{ count[$2]++ }
		END {
			for (i = split(want, wanted); i; i--) {
				bad += count[wanted[i]] < 10
				right += count[wanted[i]]
				shown[wanted[i]] = count[wanted[i]]
				delete count[wanted[i]]
			}
			for (name in count) {
				if (name ~ /^(movetext_|jitted|\[unknown)/)
					wrong += count[name]
				shown[name] = count[name]
			}
			if (bad || wrong > right / 10) {
				for (name in shown)
					print shown[name], name
				exit 1
			}
		}'
}

# expect "WAY..." "SYMBOL..." COMMAND...
expect() {
	local ways=$1 symbols=$2 way name status

	shift 2
	for way in $ways; do
		name="$way ${*//$tmp\//}"
		name=${name/${workload[*]} /}
		# Whether there is room for what was asked depends on the load address.
		for _ in 1 2 3 4 5 6; do
			rm -f "$data"
			$way "$@"
			status=$?
			[ $status = 2 ] || break
		done
		case $status in
		0) check "$name" names "$symbols" ;;
		2) skip "$name" "the workload cannot do that here" ;;
		*) fail "$name" "no recording" ;;
		esac
		if [[ $symbols == *jitted* ]]; then
			finish
		else
			end_process
		fi
	done
}

# has PATTERN PERF_ARGUMENTS...
has() {
	perf "${@:2}" > "$tmp/out" 2>&1 < /dev/null
	grep -qE -- "$1" "$tmp/out"
}

lacks() {
	! has "$@"
}

has_source() {
	if ! command -v addr2line > /dev/null ||
	   ! objdump -h "$(command -v "${workload[0]}")" | grep -q debug_info; then
		skip "$1" "needs binutils, and perf with debug information"
		return 1
	fi
}

can_build() {
	command -v cc > /dev/null || { skip "$1" "no C compiler"; return 1; }
}

# build OUTPUT CC_OPTIONS...: a library or program with pages of code around the hot function.
build() {
	cat > "$tmp/code.c" <<-'END'
	#define _GNU_SOURCE
	#include <signal.h>
	#include <string.h>
	#include <time.h>
	#include <unistd.h>
	#include <sys/mman.h>

	#define X8(x) x x x x x x x x
	#define FILL(name) void name(volatile long *p) { X8(X8(X8(p[0] += p[1] ^ __LINE__;))) }

	FILL(movetext_lib_before)
	void movetext_lib_hot(unsigned long n) { while (n) n--; }
	FILL(movetext_lib_after)

	#ifdef PROGRAM
	extern char __ehdr_start[], etext[];

	int main(int argc, char **argv)
	{
		size_t page = getpagesize(), len = (etext - __ehdr_start + page - 1) & -page;
		char *copy = mmap(0, len, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		for (size_t i = 0; i < len; i += page) {
			if (!msync(__ehdr_start + i, page, MS_ASYNC))
				memcpy(copy + i, __ehdr_start + i, page);
		}
		copy = mremap(copy, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, __ehdr_start);
		if (copy == MAP_FAILED || mprotect(copy, len, PROT_READ | PROT_EXEC))
			return 2;
		if (argc > 1)
			raise(SIGSTOP);
		for (clock_t end = clock() + CLOCKS_PER_SEC / 16; clock() < end;)
			movetext_lib_hot(1000000);
		if (argc > 1)
			raise(SIGSTOP);
		return 0;
	}
	#endif
	END
	cc -O0 -Wl,--build-id -o "$tmp/$1" "${@:2}" "$tmp/code.c" 2> /dev/null ||
		{ skip "$1" "cannot build with ${*:2}"; return 1; }
}

test_program() {
	expect "attached launched unaided" movetext_hot "${workload[@]}" what=text how=fixed
	expect "attached unaided" movetext_hot "${workload[@]}" what=pieces to=thp
	expect "attached unaided" movetext_hot "${workload[@]}" what=header to=memfd how=munmap
	expect "attached launched" movetext_hot "${workload[@]}" what=page how=mremap
	expect "attached_early unaided" movetext_hot "${workload[@]}" fork
}

test_huge_pages() {
	local to

	if ! hugetlb_reserve 2 || ! hugetlb_mount "$tmp/huge"; then
		skip "Huge pages" "cannot reserve and mount them"
		return
	fi
	for to in hugetlb "unlinked:$tmp/huge" "file:$tmp/huge"; do
		expect attached movetext_hot "${workload[@]}" what=huge how=munmap "to=$to"
		rm -f "$tmp"/huge/*
		expect unaided movetext_hot "${workload[@]}" what=huge "to=$to"
		rm -f "$tmp"/huge/*
	done
}

test_linkers() {
	can_build Linkers || return
	build no-pie -DPROGRAM -no-pie -Wl,-z,separate-code &&
		expect "attached unaided" movetext_lib_hot "$tmp/no-pie"
	build lld-pie -DPROGRAM -fPIE -pie -fuse-ld=lld &&
		expect "attached unaided" movetext_lib_hot "$tmp/lld-pie"
	build lld.so -shared -fPIC -fuse-ld=lld &&
		expect "attached launched" movetext_lib_hot \
			"${workload[@]}" "lib=$tmp/lld.so" what=header
}

test_library() {
	local lib=("${workload[@]}" "lib=$tmp/lib.so")

	can_build Libraries || return
	build lib.so -shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=0x200000 || return
	expect "attached attached_early launched" movetext_lib_hot "${lib[@]}"
	expect launched movetext_lib_hot "${lib[@]}" what=page to=memfd fork

	expect "attached launched" "movetext_lib_hot jitted" "${lib[@]}" jit=after
	expect "attached launched unaided" jitted "${lib[@]}" jit=unloaded
	expect "attached launched" jitted "${lib[@]}" jit=over

	# From events alone, this is no different from the unloaded library.
	expect unaided "[unknown]" "${lib[@]}"
	check "Says why" has "Moved text: .* nothing shows" report -v --stdio -i "$data"
}

test_jit() {
	expect "attached launched unaided" "movetext_hot jitted" \
		"${workload[@]}" what=header jit=before
	expect launched jitted "${workload[@]}" jit=exec
}

test_replaced() {
	local way

	can_build "Replaced file" || return
	build first -DPROGRAM && build second -DPROGRAM -Dmovetext_lib_hot=movetext_wrong || return
	for way in launched unaided; do
		cp "$tmp/first" "$tmp/old"
		cp "$tmp/second" "$tmp/new"
		$way sh -c "$tmp/old && mv $tmp/new $tmp/old"
		check "$way replaced file lends no names" names "[unknown]"
		rm "$tmp/old"
	done

	cp "$tmp/first" "$tmp/old"
	start "$tmp/old" stop || { fail "Replaced file" "the program did not start"; return; }
	mv "$tmp/second" "$tmp/old"
	resume
	check "attached replaced file is recognised" has "r-xp $tmp/old \(deleted\)" \
		script --show-mmap-events -i "$data"
	check "attached replaced file lends no names" lacks movetext_wrong script -i "$data"
	end_process
}

# No mapping of the file is left at the address of its text.
test_deleted_library() {
	local when name

	if [ "$(id -u)" != 0 ] || [ ! -e "$tmp/lib.so" ]; then
		skip "Deleted library" "needs root and a C compiler"
		return
	fi
	for when in before while; do
		name="library deleted $when recording"
		rm -rf "$tmp/cache"
		cp "$tmp/lib.so" "$tmp/gone.so"
		start "${workload[@]}" "lib=$tmp/gone.so" stop=after ||
			{ fail "$name" "the program did not start"; continue; }
		[ $when = while ] || rm "$tmp/gone.so"
		# shellcheck disable=SC2016
		perf "${record[@]}" -o "$data" -p "$pid" -- bash -c \
			'rm -f "$1"; kill -CONT "$0" && wait_for_stop "$0"' "$pid" "$tmp/gone.so"
		end_process
		check "$name" names movetext_lib_hot
	done
}

test_container() {
	if ! have_private_mounts || [ ! -e "$tmp/lib.so" ]; then
		skip Container "needs mount namespaces and a C compiler"
		return
	fi
	mkdir "$tmp/inside"
	cat > "$tmp/container" <<-END
	#!/bin/sh
	mount -t tmpfs none "$tmp/inside" && cp "$tmp/lib.so" "$tmp/inside" &&
		exec ${workload[*]} "lib=$tmp/inside/lib.so" "\$@"
	END
	expect "attached attached_early" movetext_lib_hot unshare -m sh "$tmp/container"
}

test_unprivileged() {
	local as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	local dir=$tmp/user

	if [ "$(id -u)" != 0 ]; then
		# Then all the other cases were just that.
		return
	fi
	mkdir -m 777 "$dir"
	chmod 755 "$tmp"
	cp "$(command -v perf)" "$dir/perf"
	if [ ! -e "$tmp/lib.so" ] ||
	   ! "${as_user[@]}" "$dir/perf" "${record[@]}" -N -o "$dir/data" true; then
		skip Unprivileged "needs setpriv, a C compiler and kernel.perf_event_paranoid <= 2"
		return
	fi
	cp "$(command -v "${workload[0]}")" "$dir/workload"
	"${as_user[@]}" "$dir/perf" "${record[@]}" -N -o "$dir/data" -- \
		"$dir/workload" "${workload[@]:1}" "lib=$tmp/lib.so"
	cat "$dir/data" > "$data"
	check Unprivileged names movetext_lib_hot
}

test_tools() {
	local way=$1 build_id options

	rm -rf "$tmp/cache"
	record_options=(-g --user-callchains)
	$way "${workload[@]}" || { fail "$way tools" "no recording"; return; }
	record_options=()
	end_process

	check "$way report" has "movetext_hot" report --stdio -g none -i "$data"
	check "$way frame pointers" has "movetext_spin" script -F ip,sym -i "$data"
	build_id=$(perf buildid-list -i "$(command -v "${workload[0]}")")

	if has_source "$way source code"; then
		check "$way annotate" has "^ +[1-9][0-9]*\.[0-9]+ +: +[0-9a-f]+:" \
			annotate --stdio -i "$data" -s movetext_hot
		check "$way srcline" has "movetext\.c:[1-9]" \
			report --stdio -s srcline -g none --no-children -S movetext_hot -i "$data"
	fi

	for options in --build-ids --buildid-all --mmap2-buildids --mmap2-buildid-all \
		       --jit --aslr; do
		has " $options\>" inject -h || continue
		check "$way inject $options does not warn" \
			lacks "loses the names" inject "$options" -i "$data" -o "$tmp/injected"
		data=$tmp/injected check "$way inject $options" names movetext_hot
	done

	# A perf record that knew nothing of moved text may have left out the build ID.
	if [ "$way" = unaided ]; then
		perf inject -b -i "$data" -o "$tmp/injected"
		mv "$tmp/injected" "$data"
	else
		check "$way build-id cache" has "^$build_id " buildid-cache --list
	fi
	check "$way buildid-list" has "^$build_id " buildid-list --with-hits -i "$data"
}

test_dwarf() {
	local way

	if ! perf check feature -q dwarf-unwind && ! perf check feature -q libdw-dwarf-unwind &&
	   ! perf check feature -q libunwind; then
		skip "DWARF call graphs" "no unwinder"
		return
	fi
	record_options=(--call-graph "dwarf,2048" --user-callchains)
	for way in attached unaided; do
		$way "${workload[@]}" what=pieces
		end_process
		check "$way DWARF call graphs" has cmd_test \
			script --no-inline -F ip,sym -S movetext_hot -i "$data"
		if has_source "$way inlines"; then
			check "$way inlines" has movetext_inlined \
				script --inline -F ip,sym -i "$data"
		fi
	done
	record_options=()
}

# top STOP SYMBOL ARGUMENTS...
top() {
	local top_pid

	start "${workload[@]}" "stop=$1" ms=30000 "${@:3}" ||
		{ fail "top $1" "no workload"; return; }
	: > "$tmp/top"
	# With input that never ends, as perf top reads keys.
	[ -p "$tmp/keys" ] || mkfifo "$tmp/keys"
	# A perf built with AddressSanitizer would object to the library that stdbuf preloads.
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 \
		timeout 30 stdbuf -oL perf top --stdio -d 1 -e cpu-clock:u -p "$pid" \
		<> "$tmp/keys" > "$tmp/top" 2>&1 &
	top_pid=$!
	if [ "$1" = before ]; then
		until grep -q PerfTop "$tmp/top" || ! kill -0 "$top_pid"; do sleep 0.05; done
	fi
	kill -CONT "$pid"
	until grep -qE "$2|\[\.\] 0x" "$tmp/top" || ! kill -0 "$top_pid"; do sleep 0.05; done
	check "top, attached $1 the move" grep -q "$2" "$tmp/top"
	kill "$top_pid"
	end_process
	wait "$top_pid"
}

test_top() {
	top after movetext_hot
	[ ! -e "$tmp/lib.so" ] || top before movetext_lib_hot "lib=$tmp/lib.so"
}

test_config() {
	unaided "${workload[@]}"
	PERF_CONFIG=$tmp/off check "Turned off for reading" names "[unknown]"
	PERF_CONFIG=$tmp/off attached "${workload[@]}"
	end_process
	check "Turned off for recording" names "[unknown]"
}

if ! "${workload[@]}" ms=0 || ! launched true; then
	echo "Cannot run or record the workload [Skipped]"
	exit 2
fi

test_program
test_huge_pages
test_linkers
test_library
test_jit
test_replaced
test_deleted_library
test_container
test_unprivileged
test_tools attached
test_tools unaided
test_dwarf
test_top
test_config

[ $err = 0 ] && [ $passed = 0 ] && exit 2
exit $err
