// SPDX-License-Identifier: GPL-2.0
// sources: tools/lib/api/fs/mountinfo.c
/*
 * Each input is used twice: as a whole mountinfo file, which must do no harm,
 * and as a mount point, which must come back as it was from the kernel's form.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <api/fs/mountinfo.h>

static int check_any(const struct mountinfo_entry *entry, void *input_size)
{
	assert(strlen(entry->mount_point) + strlen(entry->fs_type) < *(size_t *)input_size);
	assert(entry->is_hugetlbfs == !strcmp(entry->fs_type, "hugetlbfs"));
	assert(entry->is_hugetlbfs || !entry->huge_page_size);
	assert(entry->huge_page_size % 1024 == 0);
	return 0;
}

static int check_known(const struct mountinfo_entry *entry, void *mount_point)
{
	assert(!strcmp(entry->mount_point, mount_point));
	assert(entry->major == 0 && entry->minor == 33);
	assert(entry->is_hugetlbfs && entry->huge_page_size == 2 << 20);
	return 1;
}

static int parse(const void *text, size_t size,
		 int (*check)(const struct mountinfo_entry *entry, void *data), void *data)
{
	FILE *file = fmemopen((void *)text, size, "r");
	int ret;

	assert(file);
	ret = mountinfo__for_each(file, check, data);
	fclose(file);
	return ret;
}

static void round_trip(char *mount_point)
{
	char *line;
	size_t size;
	FILE *out = open_memstream(&line, &size);

	assert(out);
	fputs("36 25 0:33 / ", out);
	for (const char *c = mount_point; *c; c++)
		fprintf(out, strchr(" \t\n\\", *c) ? "\\%03o" : "%c", *c);
	fputs(" rw shared:1 - hugetlbfs none rw,pagesize=2M\n", out);
	fclose(out);

	assert(parse(line, size, check_known, mount_point) == 1);
	free(line);
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
	char *mount_point;

	if (!size)
		return 0;

	parse(data, size, check_any, &size);

	mount_point = strndup((const char *)data, size);
	assert(mount_point);
	round_trip(mount_point);
	free(mount_point);
	return 0;
}
