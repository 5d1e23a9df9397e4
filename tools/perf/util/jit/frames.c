// SPDX-License-Identifier: GPL-2.0
/*
 * DWARF call chains through JIT code.
 *
 * JIT code has no call frame information, but most of it keeps a frame
 * pointer. So a chain is made in turns: the DWARF unwinder runs until it meets
 * JIT code, frame pointers lead from there to the next ELF file, and the
 * unwinder starts again as if the sample had been taken at that call.
 *
 * Nothing says whether a piece of JIT code keeps a frame pointer or uses the
 * register for something else, so every step has to pass some checks, and the
 * chain ends at the first that does not. An unwind table from a jitdump is
 * used in place of the frame pointer.
 *
 * The unwinder also stops in a second mapping of a file's code, and starts again
 * at the same code in the first.
 */
#include "frames.h"

#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "addr_location.h"
#include "callchain.h"
#include "dso.h"
#include "dump/cfi.h"
#include "env.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "note.h"
#include "process.h"
#include "sample.h"
#include "symbol.h"
#include "text-copies.h"
#include "thread.h"
#include "util/perf_regs.h"

/* Enough for the longest call instruction, less its prefixes. */
#define CALL_BYTES 8
#define MAX_FRAME_SIZE (64 * 1024)

struct frame {
	u64 ip, sp, fp;
	/* The stack pointer is not known, but is no lower than sp. */
	bool sp_is_bound;
};

/* What a frame pointer points at. */
struct frame_record {
	u64 fp;
	u64 return_address;
};

struct frame_abi {
	const char *arch;
	int machine;
	/* Numbers in the sample's registers. For sp and fp they are DWARF's too. */
	int ip, sp, fp;
	/* That of the link register, or 0 if there is none. */
	int lr;
	/* The bits of a saved return address that are not a signature. */
	u64 address_mask;
	/*
	 * The record is the top of its frame, and so tells the caller's stack
	 * pointer, which DWARF needs. Where it is not, native code keeps frame
	 * pointers too, and the rest of the chain follows them.
	 */
	bool record_gives_sp;
	bool (*ends_with_call)(const u8 code[CALL_BYTES]);
};

struct chain {
	struct thread *thread;
	struct perf_sample *sample;
	const struct frame_abi *abi;
	/* The innermost frame comes first. */
	struct unwind_entry *entries;
	int nr, max;
	/* The search for the last entry's caller needed more of the stack. */
	bool dump_ran_out;
};

/* The length of an instruction with a one byte opcode and a ModRM operand. */
static int x86_modrm_insn_len(u8 modrm, u8 sib)
{
	int mod = modrm >> 6, base = modrm & 7, len = 2;

	if (mod == 3)
		return len;
	if (base == 4) {
		base = sib & 7;
		len++;
	}
	if (mod == 1)
		return len + 1;
	return mod == 2 || base == 5 ? len + 4 : len;
}

static bool x86_ends_with_call(const u8 code[CALL_BYTES])
{
	if (code[CALL_BYTES - 5] == 0xe8)
		return true;

	/* An indirect call is ff /2. */
	for (int len = 2; len < CALL_BYTES; len++) {
		const u8 *insn = code + CALL_BYTES - len;

		if (insn[0] == 0xff && (insn[1] & 0x38) == 0x10 &&
		    x86_modrm_insn_len(insn[1], len > 2 ? insn[2] : 0) == len)
			return true;
	}
	return false;
}

static bool arm64_ends_with_call(const u8 code[CALL_BYTES])
{
	u32 insn;

	memcpy(&insn, code + CALL_BYTES - sizeof(insn), sizeof(insn));
	insn = le32toh(insn);

	/* BL, or BLR and its authenticating forms. */
	return (insn & 0xfc000000) == 0x94000000 || (insn & 0xfefff000) == 0xd63f0000;
}

static const struct frame_abi frame_abis[] = {
	{
		.arch = "x86",
		.machine = EM_X86_64,
		.ip = 8, .sp = 7, .fp = 6,
		.address_mask = ~0ULL,
		.record_gives_sp = true,
		.ends_with_call = x86_ends_with_call,
	},
	{
		.arch = "arm64",
		.machine = EM_AARCH64,
		.ip = 32, .sp = 31, .fp = 29, .lr = 30,
		.address_mask = GENMASK_ULL(47, 0),
		.ends_with_call = arm64_ends_with_call,
	},
};

static const struct frame_abi *frame_abi__find(struct thread *thread, struct perf_sample *sample)
{
	const char *arch = perf_env__arch(maps__machine(thread__maps(thread))->env);

	if (!arch || sample->user_regs->abi != PERF_SAMPLE_REGS_ABI_64)
		return NULL;

	for (size_t i = 0; i < ARRAY_SIZE(frame_abis); i++) {
		if (!strcmp(arch, frame_abis[i].arch))
			return &frame_abis[i];
	}
	return NULL;
}

bool unwind_jit__dwarf_regs(struct thread *thread, struct perf_sample *sample, int *sp, int *fp)
{
	const struct frame_abi *abi = frame_abi__find(thread, sample);

	if (!abi)
		return false;

	*sp = abi->sp;
	*fp = abi->fp;
	return true;
}

bool unwind_jit__is_past_dump(u64 addr, u64 end)
{
	/* Few frames are larger, and a register that is used for data seldom points there. */
	return addr + sizeof(struct frame_record) > end && addr < end + MAX_FRAME_SIZE;
}

static bool read_file(struct thread *thread, struct map *map, u64 offset, u8 *buf, ssize_t size)
{
	struct machine *machine = maps__machine(thread__maps(thread));

	return dso__data_read_offset(map__dso(map), machine, offset, buf, size) == size;
}

/* .NET compiles its libraries ahead of time, into PE files. They have no DWARF either. */
static bool is_precompiled(struct thread *thread, struct map *map, u64 time)
{
	struct dso *dso = map__dso(map);
	u8 magic[2];

	return (map__prot(map) & PROT_EXEC) && !dso__has_build_id(dso) && !dso__has_symbols(dso) &&
	       thread__jit_sources(thread, time).has_own_map &&
	       read_file(thread, map, 0, magic, sizeof(magic)) &&
	       !memcmp(magic, "MZ", sizeof(magic));
}

bool unwind_jit__is_jit_map(struct thread *thread, struct map *map, u64 time)
{
	return map && (map__is_jit(map) || is_precompiled(thread, map, time) ||
		       maps__distance_to_original(thread__maps(thread), map));
}

static u64 distance_to_original(struct thread *thread, u64 ip)
{
	struct map *map = maps__find(thread__maps(thread), ip);
	u64 distance = map ? maps__distance_to_original(thread__maps(thread), map) : 0;

	map__put(map);
	return distance;
}

bool unwind_jit__is_jit_ip(struct thread *thread, u64 ip, u64 time)
{
	struct addr_location al;
	bool ret;

	addr_location__init(&al);
	thread__find_map(thread, PERF_RECORD_MISC_USER, ip, &al);
	ret = unwind_jit__is_jit_map(thread, al.map, time);
	addr_location__exit(&al);
	return ret;
}

static int chain__add(struct unwind_entry *entry, void *arg)
{
	struct chain *chain = arg;

	if (chain->nr < chain->max) {
		struct unwind_entry *copy = &chain->entries[chain->nr++];

		*copy = *entry;
		map_symbol__copy(&copy->ms, &entry->ms);
	}
	return 0;
}

static void chain__add_ip(struct chain *chain, u64 ip)
{
	struct unwind_entry entry;
	struct addr_location al;

	addr_location__init(&al);
	thread__find_symbol(chain->thread, PERF_RECORD_MISC_USER, ip, chain->sample->time, &al);
	entry = unwind_entry__at(ip, &al);
	chain__add(&entry, chain);
	addr_location__exit(&al);
}

static int chain__add_dwarf(struct chain *chain, struct perf_sample *sample)
{
	int first = chain->nr;
	int err = unwind__get_entries(chain__add, chain, chain->thread, sample,
				      chain->max - first, /*best_effort=*/false);

	if (callchain_param.order == ORDER_CALLER) {
		for (int i = first, j = chain->nr - 1; i < j; i++, j--) {
			struct unwind_entry outer = chain->entries[i];

			chain->entries[i] = chain->entries[j];
			chain->entries[j] = outer;
		}
	}
	return err;
}

/* The same, from @frame on. Of a caller's registers only three are known; the rest read 0. */
static int chain__resume_dwarf(struct chain *chain, u64 stack_start, const struct frame *frame)
{
	struct perf_sample resumed = *chain->sample;
	struct regs_dump regs = {
		.abi = resumed.user_regs->abi,
		.mask = resumed.user_regs->mask,
		.regs = resumed.user_regs->regs,
		.cache_mask = chain->nr ? resumed.user_regs->mask : BIT_ULL(chain->abi->ip),
	};
	int err;

	chain->dump_ran_out = frame->sp - stack_start >= resumed.user_stack.size;
	if (chain->dump_ran_out)
		return 0;

	regs.cache_regs[chain->abi->ip] = frame->ip;
	regs.cache_regs[chain->abi->sp] = frame->sp;
	regs.cache_regs[chain->abi->fp] = frame->fp;
	resumed.user_regs = &regs;
	resumed.user_stack.data += frame->sp - stack_start;
	resumed.user_stack.size -= frame->sp - stack_start;
	resumed.user_stack.is_too_short = false;

	err = chain__add_dwarf(chain, &resumed);
	chain->dump_ran_out = resumed.user_stack.is_too_short;
	return err;
}

/* Put the entry for @ip at @place, which is the end of the chain or before it. */
static void chain__set_ip(struct chain *chain, int place, u64 ip)
{
	int nr = max(chain->nr, place + 1);

	if (place < chain->nr)
		map_symbol__exit(&chain->entries[place].ms);
	chain->nr = place;
	chain__add_ip(chain, ip);
	chain->nr = nr;
}

/*
 * Add @frame, which is in an ELF file, and the callers that the DWARF unwinder finds.
 * Returns whether the last is one that it cannot get past. @frame is then that one.
 */
static bool chain__add_native(struct chain *chain, u64 stack_start, struct frame *frame)
{
	for (;;) {
		u64 distance = distance_to_original(chain->thread, frame->ip);
		struct frame original = *frame;
		int first = chain->nr;
		struct unwind_entry *last;

		original.ip += distance;
		chain__resume_dwarf(chain, stack_start, &original);
		if (distance || chain->nr == first)
			chain__set_ip(chain, first, frame->ip);

		/* V8's builtins have frame pointers, and no unwind tables. */
		last = &chain->entries[chain->nr - 1];
		if (chain->nr == first + 1 || !last->sp)
			return distance && chain->nr == first + 1;

		frame->ip = last->ip;
		frame->sp = max(frame->sp, last->sp);
		frame->fp = last->fp;
		if (!distance_to_original(chain->thread, frame->ip))
			return true;

		map_symbol__exit(&last->ms);
		chain->nr--;
	}
}

static bool chain__read_stack(const struct chain *chain, u64 offset, u64 *value)
{
	const struct stack_dump *stack = &chain->sample->user_stack;

	if (stack->size < sizeof(*value) || offset > stack->size - sizeof(*value))
		return false;

	memcpy(value, stack->data + offset, sizeof(*value));
	*value = le64toh(*value);
	return true;
}

/*
 * Only the sampled function can have left it in the link register. V8 says so throughout
 * a prologue, with a frame at the frame pointer, which is wrong.
 */
static bool chain__return_address(const struct chain *chain, const struct cfi_rule *rule,
				  u64 sp_offset, u64 *address)
{
	if (rule->return_address)
		return chain__read_stack(chain, sp_offset + rule->return_address, address);

	return chain->nr == 1 && chain->abi->lr && rule->base == chain->abi->sp &&
	       !perf_reg_value(address, chain->sample->user_regs, chain->abi->lr);
}

/* Move @frame, the last so far, to its caller, if a jitdump has an unwind table for its code. */
static bool chain__step_by_table(const struct chain *chain, u64 stack_start, struct frame *frame)
{
	const struct unwind_entry *last = chain->nr ? &chain->entries[chain->nr - 1] : NULL;
	struct dump_function *function = last && last->ms.map ?
					 dso__dump_function(map__dso(last->ms.map)) : NULL;
	const struct frame_abi *abi = chain->abi;
	u64 sp, return_address, fp = frame->fp;
	struct cfi_rule rule;

	if (!function || !dump_function__cfi(function, last->ip, abi->machine, abi->fp, &rule) ||
	    (rule.base != abi->fp && (rule.base != abi->sp || frame->sp_is_bound)))
		return false;

	sp = (rule.base == abi->fp ? frame->fp : frame->sp) + rule.offset;
	if (sp < frame->sp || (sp == frame->sp && rule.return_address) ||
	    sp - stack_start > chain->sample->user_stack.size ||
	    !chain__return_address(chain, &rule, sp - stack_start, &return_address))
		return false;

	/* In an epilogue the slot is below the stack pointer, and the register is restored. */
	if (rule.fp && sp + rule.fp >= frame->sp)
		chain__read_stack(chain, sp + rule.fp - stack_start, &fp);
	*frame = (struct frame){
		.ip = (return_address & abi->address_mask) - 1, .sp = sp, .fp = fp,
	};
	return true;
}

/*
 * The same for CPython's trampoline on x86-64, which has the name of a Python function:
 *
 *	(endbr64;) sub $8,%rsp; call *%rcx; add $8,%rsp; ret
 *
 * The frame pointer is still that of some caller, if the interpreter keeps one at all.
 */
static bool chain__step_by_trampoline(const struct chain *chain, u64 stack_start,
				      struct frame *frame)
{
	const struct symbol *sym = chain->entries[chain->nr - 1].ms.sym;
	u64 pad = sizeof(u64), return_address;

	/* Later versions push the frame pointer in place of the pad. */
	if (chain->abi->machine != EM_X86_64 || !sym || !sym->from_perf_map ||
	    !strstarts(sym->name, "py::") || frame->fp == frame->sp)
		return false;

	/* Only a sample can be elsewhere than at the call. */
	if (chain->nr == 1) {
		u64 size = sym->end - sym->start, left = sym->end - frame->ip;

		if (size != 11 && size != 15)
			return false;
		pad = left > 1 && left <= 7 ? pad : 0;
	}
	if (!chain__read_stack(chain, frame->sp + pad - stack_start, &return_address))
		return false;

	frame->sp += pad + sizeof(return_address);
	frame->ip = return_address - 1;
	return true;
}

/* Move @frame to its caller, if its frame pointer points into the stack above it. */
static bool chain__step(const struct chain *chain, u64 stack_start, struct frame *frame)
{
	const struct stack_dump *stack = &chain->sample->user_stack;
	u64 offset = frame->fp - stack_start;
	struct frame_record record;

	if (frame->fp < frame->sp || frame->fp % sizeof(u64) ||
	    stack->size < sizeof(record) || offset > stack->size - sizeof(record))
		return false;

	memcpy(&record, stack->data + offset, sizeof(record));
	frame->sp = frame->fp + sizeof(record);
	frame->sp_is_bound = !chain->abi->record_gives_sp;
	frame->fp = le64toh(record.fp);
	/* As in the unwinders, a caller's address is within its call instruction. */
	frame->ip = (le64toh(record.return_address) & chain->abi->address_mask) - 1;
	return true;
}

enum caller {
	CALLER__NONE,
	CALLER__NATIVE,
	CALLER__JIT,
};

/* Can the byte at @ip be the last of a call, and in what kind of code? */
static enum caller chain__check_caller(const struct chain *chain, u64 ip)
{
	struct thread *thread = chain->thread;
	enum caller caller = CALLER__NONE;
	u64 time = chain->sample->time;
	struct addr_location al, next;

	addr_location__init(&al);
	addr_location__init(&next);

	thread__find_map(thread, PERF_RECORD_MISC_USER, ip, &al);
	if (!al.map || !(map__prot(al.map) & PROT_EXEC))
		goto out;

	if (!map__is_jit(al.map)) {
		u8 code[CALL_BYTES];

		if (read_file(thread, al.map, al.addr + 1 - sizeof(code), code, sizeof(code)) &&
		    chain->abi->ends_with_call(code))
			caller = is_precompiled(thread, al.map, time) ? CALLER__JIT :
									CALLER__NATIVE;
		goto out;
	}

	/* JIT code is not at hand, but a pointer to a function's start is no return address. */
	if (!thread__find_symbol(thread, PERF_RECORD_MISC_USER, ip + 1, time, &next) ||
	    next.addr != next.sym->start)
		caller = CALLER__JIT;
out:
	addr_location__exit(&next);
	addr_location__exit(&al);
	return caller;
}

/* A second mapping of a file's code counts only if it is a JIT's doing. */
static bool chain__ends_in_jit(const struct chain *chain)
{
	struct map *map = chain->entries[chain->nr - 1].ms.map;
	u64 time = chain->sample->time;

	return unwind_jit__is_jit_map(chain->thread, map, time) &&
	       (map__is_jit(map) || thread__jit_sources(chain->thread, time).has_map);
}

/* A limit can cut a chain at any frame, and most of an interpreter's are native. */
static void chain__note_break(const struct chain *chain, bool has_no_caller)
{
	struct thread *thread = chain->thread;

	if (chain->nr == chain->max) {
		/* Whoever has lowered the limit wants short chains. */
		if (chain->max >= PERF_MAX_STACK_DEPTH)
			jit_notes__count_stack(thread, STACK_BREAK__MAX_STACK);
	} else if (chain->dump_ran_out) {
		jit_notes__count_stack(thread, chain->sample->user_stack.is_full ?
					       STACK_BREAK__SHORT_DUMP : STACK_BREAK__NOT_COPIED);
	} else if (has_no_caller && chain__ends_in_jit(chain)) {
		jit_notes__count_stack(thread, STACK_BREAK__NO_FRAME_POINTER);
	}
}

static int chain__unwind(struct chain *chain)
{
	struct perf_sample *sample = chain->sample;
	const struct frame_abi *abi = chain->abi;
	u64 stack_start, stack_end;
	struct frame frame = {};
	bool has_jit = false;
	enum caller code;
	int err;

	if (!abi || perf_reg_value(&frame.ip, sample->user_regs, abi->ip) ||
	    perf_reg_value(&frame.sp, sample->user_regs, abi->sp) ||
	    perf_reg_value(&frame.fp, sample->user_regs, abi->fp)) {
		err = sample->user_stack.size ? chain__add_dwarf(chain, sample) : 0;
		if (!chain->nr && sample->cpumode == PERF_RECORD_MISC_USER)
			chain__add_ip(chain, sample->ip);
		return chain->nr ? 0 : err;
	}

	stack_start = frame.sp;
	stack_end = stack_start + sample->user_stack.size;
	code = unwind_jit__is_jit_ip(chain->thread, frame.ip, sample->time) &&
	       !distance_to_original(chain->thread, frame.ip) ? CALLER__JIT : CALLER__NATIVE;
	do {
		bool has_stepped;

		if (code == CALLER__JIT || frame.sp_is_bound)
			chain__add_ip(chain, frame.ip);
		else if (!chain__add_native(chain, stack_start, &frame))
			break;
		if (chain->nr == chain->max)
			break;

		has_jit = has_jit || chain__ends_in_jit(chain);
		has_stepped = chain__step_by_table(chain, stack_start, &frame) ||
			      chain__step_by_trampoline(chain, stack_start, &frame) ||
			      chain__step(chain, stack_start, &frame);
		code = has_stepped ? chain__check_caller(chain, frame.ip) : CALLER__NONE;
		chain->dump_ran_out = !has_stepped &&
				      (unwind_jit__is_past_dump(frame.sp, stack_end) ||
				       unwind_jit__is_past_dump(frame.fp, stack_end));
	} while (code != CALLER__NONE);

	if (has_jit)
		chain__note_break(chain, /*has_no_caller=*/code == CALLER__NONE);
	return 0;
}

int unwind_jit__get_entries(unwind_entry_cb_t cb, void *arg, struct thread *thread,
			    struct perf_sample *sample, int max_stack)
{
	struct chain chain = {
		.thread = thread,
		.sample = sample,
		.abi = frame_abi__find(thread, sample),
		.max = max_stack,
	};
	int err, cb_err = 0;

	if (max_stack <= 0)
		return 0;

	chain.entries = reallocarray(NULL, max_stack, sizeof(*chain.entries));
	if (!chain.entries)
		return -ENOMEM;

	err = chain__unwind(&chain);

	for (int i = 0; i < chain.nr; i++) {
		int j = callchain_param.order == ORDER_CALLER ? chain.nr - 1 - i : i;

		if (!cb_err)
			cb_err = cb(&chain.entries[j], arg);
		map_symbol__exit(&chain.entries[j].ms);
	}
	free(chain.entries);
	return err ?: cb_err;
}
