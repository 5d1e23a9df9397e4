#!/bin/bash
# Symbols of stripped files, of files with no section headers, and of large ones
# SPDX-License-Identifier: GPL-2.0

# The cases are called through run_case.
# shellcheck disable=SC2317

skip_all() {
	echo "Skip: $1"
	exit 2
}

for tool in cc strip objcopy readelf; do
	command -v "$tool" > /dev/null || skip_all "there is no $tool"
done
perf check feature -q libelf || skip_all "perf has no libelf"

dir=$(mktemp -d /tmp/__perf_test.elf_symbols.XXXXX) || exit 1
trap 'rm -rf "$dir"' EXIT
cd "$dir" || exit 1
export PERF_CONFIG=$dir/config DEBUGINFOD_URLS='' LC_ALL=C
printf '[buildid]\n\tdir = %s/cache\n' "$dir" > config

fde=(-fasynchronous-unwind-tables)
no_fde=(-fno-asynchronous-unwind-tables -fno-unwind-tables)
err=0

# A run spends its time in one function, which its argument chooses.
loop='{ for (volatile int i = 0; i < 30000000; i++); }'
echo "void sizeless(void) $loop" > sizeless.c
echo "__attribute__((visibility(\"hidden\"))) void hidden(void) $loop" > hidden.c
cat > main.c << END
#include <string.h>
void sizeless(void), hidden(void);
void sized(void) $loop
void caller(const char *name)
{
	if (!strcmp(name, "sized"))
		sized();
	if (!strcmp(name, "sizeless"))
		sizeless();
	if (!strcmp(name, "hidden"))
		hidden();
}
int main(int argc, char **argv) { caller(argv[1]); return 0; }
END

fail() {
	echo "$*"
	return 1
}

# build [LINKER OPTION...]: in prog, hidden() follows sizeless(). The functions in $lack_fde
# have no call frame information.
build() {
	local name flags

	for name in sizeless hidden main; do
		flags=("${fde[@]}")
		[[ $lack_fde != *$name* ]] || flags=("${no_fde[@]}")
		cc -S -fPIC -fomit-frame-pointer "${flags[@]}" "$name.c" || return
	done
	sed -i '/\.size/d' sizeless.s
	cc -rdynamic -Wl,--build-id "$@" -o prog sizeless.s hidden.s main.s
}

# overwrite OFFSET LENGTH: with zeros, in prog.
overwrite() {
	dd if=/dev/zero of=prog bs=1 seek=$(($1)) count="$2" conv=notrunc status=none
}

# As sstrip does, clear e_shoff, e_shnum and e_shstrndx, and cut the headers off.
strip_sections() {
	strip prog && readelf -h prog > header || return
	truncate -s "$(awk '/Start of section headers/ { print $5 }' header)" prog
	if grep -q ELF64 header; then
		overwrite 40 8 && overwrite 60 4
	else
		overwrite 32 4 && overwrite 48 4
	fi
}

# record FUNCTION [OPTION...]
record() {
	# The cache may have prog as it was before it was stripped.
	rm -rf cache
	perf record -q -e cpu-clock:u --no-bpf-event -F 2000 -o perf.data "${@:2}" ./prog "$1"
}

# record_blind FUNCTION [OPTION...]: a report will not notice that prog has changed since.
record_blind() {
	printf '%s\n[record]\n\twatch = false\n' "$(cat "$dir/config")" > blind.config
	PERF_CONFIG=$PWD/blind.config record "$@"
}

# expect FUNCTION NAME [SCRIPT OPTION...]: nine in ten of the samples in prog have NAME.
expect() {
	record "$1" && perf script -i perf.data -F ip,sym,dso "${@:3}" > out 2> log || return
	awk -v name="$2" '/\/prog\)/ { all++; right += $2 == name }
		END { exit !(all && right >= 0.9 * all) }' out ||
		fail "$1() is not $2: $(awk '{ print $2 }' out | sort | uniq -c)"
}

is_named() {
	expect "$1" "$@"
}

is_raw() {
	expect "$1" '[unknown]'
}

# test_sizeless LACK_FDE STRIP_COMMAND...
test_sizeless() {
	local lack_fde=$1

	build && is_named sizeless && is_named hidden && "${@:2}" &&
		is_named sizeless && is_raw hidden
}

test_no_evidence() {
	local lack_fde='sizeless hidden main'

	build && is_named sizeless && strip prog &&
		is_raw hidden && is_named sized
}

test_dynamic() {
	build "$@" && strip_sections && is_named sized && is_raw hidden
}

build_id() {
	readelf -n prog | awk '/Build ID/ { print $3 }'
}

test_build_id() {
	local id

	build && id=$(build_id) && strip_sections && record sized || return
	[ "$(perf buildid-list -i prog)" = "$id" ] || fail "prog lacks the id $id" || return
	rm prog
	perf script -i perf.data -F ip,sym | grep -qw sized || fail "The cache gives no names"
}

test_debug_file() {
	local id debug

	build -no-pie && id=$(build_id) || return
	debug=root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
	mkdir -p "${debug%/*}" "root$dir" && objcopy --only-keep-debug prog "$debug" &&
		strip_sections && cp prog "root$dir" && is_named hidden --symfs root
}

has_whole_stacks() {
	record sized --call-graph dwarf,2048 &&
		perf script -i perf.data -F ip,sym --no-inline | awk '{ printf "%s ", $2 }' |
		grep -q 'sized caller main '
}

# test_unwind UNWINDER: a perf that has no such setting uses the one that it was built with.
test_unwind() {
	local -x PERF_CONFIG=$dir/$1.config

	printf '%s\n[unwind]\n\tstyle = %s\n' "$(cat config)" "$1" > "$PERF_CONFIG"
	build || return
	has_whole_stacks || return 2
	strip_sections || return
	has_whole_stacks || fail "No stack leads from sized() to main()"
}

test_damaged() {
	local offset

	build -Wl,--hash-style=gnu || return
	offset=$(readelf -SW prog | sed -n 's/.* GNU_HASH  *[0-9a-f]* \([0-9a-f]*\) .*/0x\1/p')
	strip_sections && record_blind sized -N || return
	printf '\377%.0s' {1..16} | dd of=prog bs=1 seek=$((offset)) conv=notrunc status=none
	perf script -i perf.data -F ip,sym > out 2> log || return
	! grep -qw sized out || fail "There are names" || return
	[ "$(grep -c 'dynamic symbols are damaged' log)" = 1 ] || fail "Not one message: $(cat log)"
}

test_path_is_text() {
	local folder=$'a\e[2J\xc2\x9bb'

	mkdir "$folder" && cp ./*.c "$folder" && (
		cd "$folder" && test_damaged &&
			{ grep -Fq 'a?[2J??b/prog: ' log || fail "The message is $(cat -v log)"; }
	)
}

# replace_prog TRIPLET [LINKER OPTION...]: record prog, then put a library for another machine
# in its place, which is assembled from stdin. Samples hit the first function of 128 KiB.
replace_prog() {
	command -v "$1-as" > /dev/null || return 2
	build -Wl,--build-id=none && record_blind sized -B -N && rm prog &&
		"$1-as" -o other.o && "$1-ld" -shared "${@:2}" -o prog other.o && "$1-strip" prog
}

has_only() {
	local names

	perf script -i perf.data -F ip,sym,dso > out || return
	names=$(awk '/\/prog\)/ { print $2 }' out | sort -u)
	[ "$names" = "$1" ] || fail "Samples are in '$names', not in $1"
}

# arm_function NAME SIZE UNWINDING
arm_function() {
	echo ".type $1, %function; $1: .fnstart; .space $2; $3; .fnend"
}

# test_arm SIZELESS HIDDEN SIZED IS_NAMED: the first three are the unwinding of the functions.
test_arm() {
	local size name

	for size in 0x20000 4; do
		{
			echo ".arch armv7-a; .thumb; .global sizeless, sized"
			arm_function sizeless "$size" "$1"
			arm_function hidden 0x20000 "$2"
			arm_function sized 4 "$3"
			echo ".size sized, 4"
		} | replace_prog arm-linux-gnueabihf || return
		name='[unknown]'
		[ "$size" = 4 ] || [ "$4" = no ] || name=sizeless
		has_only "$name" || return
	done
}

test_wide_hash() {
	echo '.global sized; .type sized, @function; sized: .space 0x20000; .size sized, 0x20000' |
		replace_prog s390x-linux-gnu --hash-style=sysv || return
	overwrite 40 8 && overwrite 60 4 && has_only sized
}

test_unsampled() {
	local made

	printf 'void unsampled_%d(void) {}\n' {1..500} > many.c
	build many.c && is_named sized -vvvv || return
	grep -q '^symbol__new: sized ' log || return 2
	made=$(grep -c '^symbol__new: unsampled_' log)
	[ "$made" -lt 10 ] || fail "perf made $made symbols that no sample hit"
}

run_case() {
	"${@:2}"
	case $? in
	0) echo "$1 [Success]" ;;
	2) echo "$1 [Skipped: this perf or these tools cannot show it]" ;;
	*) echo "$1 [Failed]"; err=1 ;;
	esac
}

lack_fde=
build || skip_all "cc cannot build the program"
readelf -l prog | grep -q GNU_EH_FRAME || skip_all "programs have no .eh_frame_hdr here"
record sized || skip_all "perf cannot record"

run_case "A symbol with no size ends with its FDE" test_sizeless hidden strip prog
run_case "If it has none, it ends at the next FDE" test_sizeless sizeless strip prog
run_case "If no function has one, it names no other" test_no_evidence
run_case "The same after strip --discard-all" test_sizeless '' strip --discard-all prog
run_case "The same with no section headers" test_sizeless sizeless strip_sections
push='.save {r4, lr}'
extab='.personalityindex 1; .handlerdata; .word 0; .text'
run_case "On Arm, it ends with its own .ARM.exidx row" test_arm "$extab" "$push" .cantunwind yes
run_case "If it cannot unwind, at the next row" test_arm .cantunwind "$push" "$push" yes
run_case "Not if C functions have no rows" test_arm .cantunwind .cantunwind .cantunwind no
run_case "Nor if its row may be merged" test_arm "$push" "$push" "$push" no
run_case "No section headers, DT_GNU_HASH" test_dynamic -Wl,--hash-style=gnu
run_case "No section headers, DT_HASH, no PIE" test_dynamic -Wl,--hash-style=sysv -no-pie
run_case "No section headers, DT_HASH of s390x" test_wide_hash
run_case "No section headers, the build id" test_build_id
run_case "No section headers, a debug file" test_debug_file
run_case "No section headers, call graphs by libdw" test_unwind libdw
run_case "No section headers, call graphs by libunwind" test_unwind libunwind
run_case "No section headers, a damaged hash table" test_damaged
run_case "The path in that message is plain text" test_path_is_text
run_case "Only sampled symbols are made" test_unsampled
exit $err
