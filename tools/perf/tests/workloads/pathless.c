// SPDX-License-Identifier: GPL-2.0
/*
 * Run ELF code that has no path.
 *
 *   pathless memfd NAME FILE ARG...  exec FILE from a memfd called NAME
 *   pathless map open|close FILE [OFFSET]
 *                                    spin in a second mapping of FILE, which has a
 *                                    copy of this program at OFFSET, as in a
 *                                    library; keep its descriptor or not
 *   pathless jit COUNT               map COUNT memfds of no ELF file, then spin
 *   pathless spin                    spin in this program
 *   pathless thread                  at the first byte of input, end the main
 *                                    thread and spin in another
 *
 * It prints "ready TID" as it starts to spin, and spins until its input ends,
 * or for $SPIN_MS milliseconds of CPU time.
 */
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <linux/compiler.h>
#include "../tests.h"

#if defined(__x86_64__) || defined(__aarch64__)

/* In assembly, since it has to run at any address however perf was compiled. */
void pathless_loop(void);
asm(".pushsection .text\n"
	".balign 16\n"
	/* arm64's linker gets the address of a local one wrong. */
	".globl pathless_loop\n"
	/* A perf that is linked with Perl exports its symbols, which strip would then leave. */
	".hidden pathless_loop\n"
	".type pathless_loop, %function\n"
	"pathless_loop:\n"
	".cfi_startproc\n"
#ifdef __x86_64__
	"	mov $0x400000, %ecx\n"
	"1:	dec %ecx\n"
	"	jnz 1b\n"
#else
	"	mov w1, #0x400000\n"
	"1:	subs w1, w1, #1\n"
	"	b.ne 1b\n"
#endif
	"	ret\n"
	".cfi_endproc\n"
	".size pathless_loop, . - pathless_loop\n"
	".popsection\n");

static int spin(void (*loop)(void))
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN, };
	const char *ms = getenv("SPIN_MS");
	clock_t start = clock();
	char byte;

	printf("ready %ld\n", syscall(SYS_gettid));
	fflush(stdout);
	do {
		loop();
		if (ms && clock() - start > atol(ms) * (CLOCKS_PER_SEC / 1000))
			break;
	} while (!poll(&input, 1, 0) || read(STDIN_FILENO, &byte, 1) > 0);
	return 0;
}

static pthread_t main_thread;

static void *outlive_main(void *arg __maybe_unused)
{
	pthread_join(main_thread, NULL);
	/* Long enough for perf to see the exit with no sample before it. */
	usleep(100 * 1000);
	_exit(spin(pathless_loop));
}

static int spin_in_thread(void)
{
	pthread_t thread;

	main_thread = pthread_self();
	if (getchar() == EOF || pthread_create(&thread, NULL, outlive_main, NULL))
		return 1;
	pthread_exit(NULL);
}

static int exec_memfd(const char *name, int fd, off_t size, const char **argv)
{
	int memfd = memfd_create(name, MFD_CLOEXEC);

	if (memfd >= 0 && sendfile(memfd, fd, NULL, size) == size)
		fexecve(memfd, (char **)argv, environ);
	perror("memfd");
	return 1;
}

/* The first object is the program. */
static int find_loop_offset(struct dl_phdr_info *info, size_t size __maybe_unused, void *offset)
{
	size_t addr = (size_t)pathless_loop - info->dlpi_addr;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		size_t in_segment = addr - info->dlpi_phdr[i].p_vaddr;

		if (info->dlpi_phdr[i].p_type == PT_LOAD &&
		    in_segment < info->dlpi_phdr[i].p_filesz)
			*(size_t *)offset = info->dlpi_phdr[i].p_offset + in_segment;
	}
	return 1;
}

static int spin_in_mapping(int fd, off_t start, off_t end, bool keep_open)
{
	char *image = mmap(NULL, end - start, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, start);
	size_t offset = 0;

	if (image == MAP_FAILED) {
		perror("mmap");
		return 1;
	}
	if (!keep_open)
		close(fd);

	dl_iterate_phdr(find_loop_offset, &offset);
	return spin((void *)(image + offset));
}

static int spin_among_memfds(int count)
{
	for (int i = 0; i < count; i++) {
		int fd = memfd_create("jit", 0);

		if (fd < 0 || mmap(NULL, 1, PROT_READ | PROT_EXEC, i % 2 ? MAP_SHARED : MAP_PRIVATE,
				   fd, 0) == MAP_FAILED) {
			perror("memfd");
			return 1;
		}
		close(fd);
	}
	return spin(pathless_loop);
}

static int pathless(int argc, const char **argv)
{
	struct stat st;
	int fd;

	if (argc == 1 && !strcmp(argv[0], "spin"))
		return spin(pathless_loop);

	if (argc == 1 && !strcmp(argv[0], "thread"))
		return spin_in_thread();

	if (argc == 2 && !strcmp(argv[0], "jit"))
		return spin_among_memfds(atoi(argv[1]));

	if (argc < 3 || (strcmp(argv[0], "memfd") && strcmp(argv[0], "map"))) {
		fputs("Arguments: spin | thread | jit COUNT | map open|close FILE [OFFSET] |\n"
		      "           memfd NAME FILE ARG...\n", stderr);
		return 1;
	}

	fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st)) {
		perror(argv[2]);
		return 1;
	}

	if (!strcmp(argv[0], "memfd"))
		return exec_memfd(argv[1], fd, st.st_size, argv + 2);
	return spin_in_mapping(fd, argc > 3 ? atol(argv[3]) : 0, st.st_size,
			       !strcmp(argv[1], "open"));
}

#else

static int pathless(int argc __maybe_unused, const char **argv __maybe_unused)
{
	fputs("This workload has no code for this architecture\n", stderr);
	return 2;
}

#endif

DEFINE_WORKLOAD(pathless);
