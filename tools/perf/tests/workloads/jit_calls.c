// SPDX-License-Identifier: GPL-2.0
/*
 * Calls that go to and fro between native and JIT code, for the unwinders.
 * Prints "ready PID". The JIT code is listed in /tmp/perf-PID.map, which the
 * caller removes.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/mman.h>
#include <linux/compiler.h>
#include <linux/kernel.h>
#include "../tests.h"

#if defined(__x86_64__) || defined(__aarch64__)

/* Each function gets the rest of a path of calls, and calls the first of them. */
struct call {
	void (*fn)(const struct call *rest);
};

/* stray_code spins while the frame pointer register points at data: 0, and its argument. */
#ifdef __x86_64__
static const uint8_t call_code[] = {
	0x55, 0x48, 0x89, 0xe5,		/* push %rbp; mov %rsp,%rbp */
	0x48, 0x8b, 0x07,		/* mov (%rdi),%rax */
	0x48, 0x83, 0xc7, 0x08,		/* add $8,%rdi */
	0xff, 0xd0,			/* call *%rax */
	0x5d, 0xc3,			/* pop %rbp; ret */
};

static const uint8_t spin_code[] = {
	0x55, 0x48, 0x89, 0xe5,		/* push %rbp; mov %rsp,%rbp */
	0xb9, 0x00, 0x00, 0x10, 0x00,	/* mov $0x100000,%ecx */
	0xff, 0xc9, 0x75, 0xfc,		/* 1: dec %ecx; jnz 1b */
	0x5d, 0xc3,			/* pop %rbp; ret */
};

static const uint8_t stray_code[] = {
	0x55, 0xff, 0x37, 0x6a, 0x00,	/* push %rbp; push (%rdi); push $0 */
	0x48, 0x89, 0xe5,		/* mov %rsp,%rbp */
	0xb9, 0x00, 0x00, 0x10, 0x00,	/* mov $0x100000,%ecx */
	0xff, 0xc9, 0x75, 0xfc,		/* 1: dec %ecx; jnz 1b */
	0x48, 0x83, 0xc4, 0x10,		/* add $16,%rsp */
	0x5d, 0xc3,			/* pop %rbp; ret */
};
#else
static const uint32_t call_code[] = {
	0xa9bf7bfd, 0x910003fd,	/* stp x29, x30, [sp, #-16]!; mov x29, sp */
	0xf8408401, 0xd63f0020,	/* ldr x1, [x0], #8; blr x1 */
	0xa8c17bfd, 0xd65f03c0,	/* ldp x29, x30, [sp], #16; ret */
};

static const uint32_t spin_code[] = {
	0xa9bf7bfd, 0x910003fd,	/* stp x29, x30, [sp, #-16]!; mov x29, sp */
	0x52a00201,		/* mov w1, #0x100000 */
	0x71000421, 0x54ffffe1,	/* 1: subs w1, w1, #1; b.ne 1b */
	0xa8c17bfd, 0xd65f03c0,	/* ldp x29, x30, [sp], #16; ret */
};

static const uint32_t stray_code[] = {
	0xa9bf7bfd, 0xf9400001,	/* stp x29, x30, [sp, #-16]!; ldr x1, [x0] */
	0xa9bf07ff, 0x910003fd,	/* stp xzr, x1, [sp, #-16]!; mov x29, sp */
	0x52a00201,		/* mov w1, #0x100000 */
	0x71000421, 0x54ffffe1,	/* 1: subs w1, w1, #1; b.ne 1b */
	0x910043ff,		/* add sp, sp, #16 */
	0xa8c17bfd, 0xd65f03c0,	/* ldp x29, x30, [sp], #16; ret */
};
#endif

#define SLOT_SIZE 64

struct jit {
	char *next;
	FILE *map;
};

static struct call emit(struct jit *jit, const char *name, const void *code, size_t size)
{
	char *start = jit->next;

	memcpy(start, code, size);
	__builtin___clear_cache(start, start + size);
	fprintf(jit->map, "%lx %x %s\n", (unsigned long)start, SLOT_SIZE, name);
	jit->next += SLOT_SIZE;
	return (struct call){ (void *)start };
}

static noinline void jit_calls_entry(const struct call *rest)
{
	rest->fn(rest + 1);
	asm volatile("nop"); /* No tail call. */
}

static noinline void jit_calls_middle(const struct call *rest)
{
	rest->fn(rest + 1);
	asm volatile("nop; nop");
}

static noinline void jit_calls_leaf(const struct call *rest __maybe_unused)
{
	for (int i = 0; i < 0x100000; i++)
		asm volatile("");
}

static void run(struct jit *jit, double sec)
{
	struct call outer = emit(jit, "jit_outer", call_code, sizeof(call_code));
	struct call inner = emit(jit, "jit_inner", call_code, sizeof(call_code));
	struct call entry = { jit_calls_entry }, middle = { jit_calls_middle };
	struct call native_leaf = { jit_calls_leaf };
	/* Like a return address, but no call comes before it. */
	struct call decoy = { (void *)((char *)jit_calls_leaf + 8) };
	const struct call paths[][5] = {
		{ outer, inner, middle, outer, native_leaf },
		{ outer, inner, middle, emit(jit, "jit_leaf", spin_code, sizeof(spin_code)) },
		{ emit(jit, "jit_stray_to_native", stray_code, sizeof(stray_code)), decoy },
		{ emit(jit, "jit_stray_to_jit", stray_code, sizeof(stray_code)), inner },
	};

	/* A direct call might go to a clone, with another name. */
	asm("" : "+r" (entry.fn));
	fflush(jit->map);
	/* One after the other: in a short cycle, samples can keep missing a path. */
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		clock_t end = clock() + sec * CLOCKS_PER_SEC / ARRAY_SIZE(paths);

		while (clock() < end)
			entry.fn(paths[i]);
	}
}

static int jit_calls(int argc, const char **argv)
{
	struct jit jit;
	char path[64];

	jit.next = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (jit.next == MAP_FAILED) {
		perror("mmap");
		return 1;
	}

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	jit.map = fopen(path, "wx");
	if (!jit.map) {
		perror(path);
		return 1;
	}
	printf("ready %d\n", getpid());

	run(&jit, argc > 0 ? atof(argv[0]) : 1);
	fclose(jit.map);
	return 0;
}

#else

static int jit_calls(int argc __maybe_unused, const char **argv __maybe_unused)
{
	fputs("This workload has no code for this architecture\n", stderr);
	return 2;
}

#endif

DEFINE_WORKLOAD(jit_calls);
