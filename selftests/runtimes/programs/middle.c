// SPDX-License-Identifier: GPL-2.0
/*
 * Move the middle one of three pages, as Node moves the middle of its text. The
 * build defines OWN_PAGE, which gives a function a page in the section "pages".
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <sys/mman.h>

#define PAGE 4096
#define SPIN() do { for (int i = 0; i < 1000000; i++) asm(""); } while (0)

OWN_PAGE void before(void)
{
	SPIN();
}

OWN_PAGE void hot(void)
{
	SPIN();
}

OWN_PAGE void after(void)
{
	SPIN();
}

int main(void)
{
	char copy[PAGE];

	memcpy(copy, hot, PAGE);
	if (mmap(hot, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		return 1;
	memcpy(hot, copy, PAGE);
	mprotect(hot, PAGE, PROT_READ | PROT_EXEC);

	puts("ready");
	fflush(stdout);
	getchar();
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
		hot();
	return 0;
}
