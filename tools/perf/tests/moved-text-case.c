// SPDX-License-Identifier: GPL-2.0
#include "moved-text-case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "tests.h"
#include "util/debug.h"
#include "util/moved-text/marks.h"

bool case_run__parse(const struct case_run *run, const char **text, struct case_mapping *m)
{
	const char *name;
	int len;

	if (sscanf(*text, "%d-%d %4s %n", &m->start, &m->end, m->perms, &len) != 3)
		return false;

	name = *text + len;
	len = strcspn(name, ",");
	*text = name + len + 1;
	m->is_elf = name[0] == '@';
	m->pgoff = m->is_elf ? atoi(name + 1) : 0;
	if (m->is_elf)
		strcpy(m->name, run->elf.path);
	else
		scnprintf(m->name, sizeof(m->name), "%.*s", len, name);
	return true;
}

void case_run__add_result(struct case_run *run, u64 start, u64 end, u64 pgoff, u32 flags,
			  const char *name)
{
	int refusal = moved_text_refusal__from_flags(flags);
	size_t len = strlen(run->result);

	if (refusal || !strcmp(name, run->elf.path)) {
		scnprintf(run->result + len, sizeof(run->result) - len, "%d-%d%c%d ",
			  made_up__addr_page(start), made_up__addr_page(end),
			  refusal ? '!' : '@', refusal ?: (int)(pgoff / page_size));
	}
}

/* The path leads to another inode, with the same content. */
static bool replace_file(const struct made_up_elf *elf)
{
	char old[PATH_MAX];

	scnprintf(old, sizeof(old), "%s/old", elf->dir);
	return !rename(elf->path, old) && made_up_elf__write(elf);
}

static bool make_file(struct case_run *run)
{
	const char *path = run->elf.path;
	int flags = run->c->flags;
	struct stat st;

	if (!made_up_elf__init(&run->elf, run->c->layout, flags & PROGRAM) || stat(path, &st))
		return false;

	run->dev = st.st_dev;
	run->ino = st.st_ino;
	return !((flags & FILE_DENIED) && chmod(path, 0)) &&
	       !((flags & REPLACED) && !replace_file(&run->elf)) &&
	       !((flags & NOT_ELF) && !made_up__write_at(path, "data", 4, 0)) &&
	       !((flags & TRUNCATED) && truncate(path, 3 * page_size));
}

int moved_text_cases__run(const struct moved_text_case *cases, size_t nr,
			  bool (*run_one)(struct case_run *run))
{
	int ret = TEST_OK;

	if (!has_libelf())
		return TEST_SKIP;

	moved_text__enabled = true;
	for (const struct moved_text_case *c = cases; c < cases + nr; c++) {
		struct case_run run = { .c = c };

		if (!make_file(&run) || !run_one(&run) || strcmp(run.result, c->expected)) {
			pr_debug("%s: failed with '%s', expected '%s'\n", c->name, run.result,
				 c->expected);
			ret = TEST_FAIL;
		}
		made_up_elf__exit(&run.elf);
	}
	return ret;
}
