// SPDX-License-Identifier: GPL-2.0
/*
 * Jobs that could notice that they are recorded. Each mode is described at its function.
 * All of them run for MS milliseconds of CPU time, so that they are sampled.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROT_RWX	(PROT_READ | PROT_WRITE | PROT_EXEC)
#define SLOT_SIZE	16
#define NR_SLOTS	64

/* void count_down(unsigned long n) { while (--n); } */
#if defined(__x86_64__)
static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#elif defined(__aarch64__)
static const unsigned int count_down[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
#error "There is code for x86-64 and arm64 only"
#endif

static long end_ms;

/* SLOWDOWN in the environment multiplies all times, for a machine that is emulated. */
static long slowed(long ms)
{
	return ms * atol(getenv("SLOWDOWN") ?: "1");
}

static int has_time(void)
{
	return clock() / (CLOCKS_PER_SEC / 1000) < end_ms;
}

/* spin MS */
static void job_spin(void)
{
	while (has_time()) {
		for (int i = 0; i < 100000; i++)
			asm volatile("");
	}
}

static char *map(int fd, size_t size, int prot)
{
	char *mem = mmap(NULL, size, prot, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (mem == MAP_FAILED)
		err(1, "mmap");
	return mem;
}

static void run(char *code, unsigned long count)
{
	((void (*)(unsigned long))code)(count);
}

static void put_code(char *code)
{
	memcpy(code, count_down, sizeof(count_down));
	__builtin___clear_cache(code, code + sizeof(count_down));
}

static void take_lease(int fd)
{
	if (fcntl(fd, F_SETLEASE, F_WRLCK))
		err(1, "lease");
}

/*
 * lease MS FILE WHEN: run code in the ELF file FILE, which has a write lease. SIGIO kills.
 * WHEN is "first", "closed" (the descriptor is closed, which the lease outlives), "deleted",
 * or "last" (the lease is taken at the end, which fails if anyone else has the file open).
 */
static void job_lease(const char *path, const char *when)
{
	int fd = open(path, O_RDWR);
	struct stat st;
	char *code;

	if (fd < 0 || fstat(fd, &st) ||
	    pwrite(fd, count_down, sizeof(count_down), st.st_size & ~15) < 0)
		err(1, "%s", path);
	if (strcmp(when, "last"))
		take_lease(fd);

	code = map(fd, st.st_size + SLOT_SIZE, PROT_READ | PROT_EXEC) + (st.st_size & ~15);
	if (!strcmp(when, "closed"))
		close(fd);
	if (!strcmp(when, "deleted"))
		unlink(path);
	while (has_time())
		run(code, 100000);
	if (!strcmp(when, "last"))
		take_lease(fd);
}

static int open_perf_map(void)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

/* Be a JIT with one function until the time is up. */
static void run_listed(int map_fd)
{
	char *code = map(-1, SLOT_SIZE, PROT_RWX);

	put_code(code);
	dprintf(map_fd, "%lx %x listed\n", (unsigned long)code, SLOT_SIZE);
	while (has_time())
		run(code, 100000);
}

/* leased-map MS: a JIT that has a write lease on its perf map. */
static void job_leased_map(void)
{
	int fd = open_perf_map();

	take_lease(fd);
	run_listed(fd);
}

/* later-lease MS: it takes the lease half way. */
static void job_later_lease(void)
{
	int fd = open_perf_map();

	end_ms /= 2;
	run_listed(fd);
	usleep(1000 * slowed(100));
	take_lease(fd);
	end_ms *= 2;
	run_listed(fd);
}

/* unmounts MS: a JIT that closes its perf map, and unmounts /tmp a little later. */
static void job_unmounts(void)
{
	int fd = open_perf_map();

	run_listed(fd);
	close(fd);
	usleep(1000 * slowed(500));
	if (umount("/tmp"))
		err(1, "umount");
}

/* parent MS: run mnt/prog, and unmount mnt in the instant in which that has exited. */
static void job_parent(char *ms)
{
	if (!fork()) {
		execl("mnt/prog", "prog", "spin", ms, NULL);
		err(1, "mnt/prog");
	}
	wait(NULL);
	for (int tries = 0; umount("mnt"); tries++) {
		if (!tries)
			puts("busy");
		if (tries == 1000)
			err(1, "umount");
		usleep(1000);
	}
}

/* unloads MS FILE: map the ELF file FILE, never run it, unmap it and delete it. */
static void job_unloads(const char *path)
{
	int fd = open(path, O_RDONLY);
	char *code = map(fd, 1, PROT_READ | PROT_EXEC);

	close(fd);
	job_spin();
	munmap(code, 1);
	unlink(path);
	pause();
}

/* reuse MS: a JIT that lists a new function every few microseconds, in a few slots. */
static void job_reuse(void)
{
	char *slots = map(-1, NR_SLOTS * SLOT_SIZE, PROT_RWX);
	int fd = open_perf_map();

	for (long nr = 0; has_time(); nr++) {
		char *code = slots + nr % NR_SLOTS * SLOT_SIZE;

		put_code(code);
		dprintf(fd, "%lx %x reused%ld\n", (unsigned long)code, SLOT_SIZE, nr);
		run(code, 100000);
	}
}

int main(int argc, char **argv)
{
	end_ms = argc > 2 ? slowed(atol(argv[2])) : 0;
	if (argc == 3 && !strcmp(argv[1], "spin"))
		job_spin();
	else if (argc == 5 && !strcmp(argv[1], "lease"))
		job_lease(argv[3], argv[4]);
	else if (argc == 3 && !strcmp(argv[1], "leased-map"))
		job_leased_map();
	else if (argc == 3 && !strcmp(argv[1], "later-lease"))
		job_later_lease();
	else if (argc == 3 && !strcmp(argv[1], "unmounts"))
		job_unmounts();
	else if (argc == 3 && !strcmp(argv[1], "parent"))
		job_parent(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "unloads"))
		job_unloads(argv[3]);
	else if (argc == 3 && !strcmp(argv[1], "reuse"))
		job_reuse();
	else
		errx(1, "no such mode");
	return 0;
}
