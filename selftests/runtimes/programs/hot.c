// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <time.h>
#include <sys/prctl.h>

static inline void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		asm("");
}

/* The neighbours are what a wrong offset would give. */
void before(void)
{
	spin();
}

void hot(void)
{
	spin();
}

void after(void)
{
	spin();
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();

	prctl(PR_SET_NAME, "begin");
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
		hot();
	prctl(PR_SET_NAME, "end");
	return 0;
}
