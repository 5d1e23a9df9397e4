// SPDX-License-Identifier: GPL-2.0
/*
 * The part of the build-id cache that holds the files which perf has kept:
 *
 *	.build-id/XX/REST -> ../../[kept]/BUILD_ID	elf	the copy
 *							name	its name in the mmap event
 *							probes	-> ../../PATH/BUILD_ID/probes
 *
 * Ordinary entries are in folders that mirror their paths, which anyone can list. A kept file
 * may be private to any user, so its name is in no path, and only the owner can enter [kept].
 * If another file has its build id, a digest follows that, as in fingerprint/cache.c.
 */
#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <api/fs/fs.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "config.h"
#include "copyfile.h"
#include "debug.h"
#include "mutex.h"
#include "proc/open.h"
#include "strlist.h"
#include "table.h"
#include "util.h"
#include "watch/headroom.h"

#define KEPT		"[kept]"
/* Charged for an entry's folder, name and link, so that tiny files cannot be countless. */
#define ENTRY_SIZE	(16 * 1024)

static u64 max_size = 2ULL << 30;

static struct mutex lock = { PTHREAD_MUTEX_INITIALIZER };
/* The size of all entries. It is valid as long as stat() of [kept] matches counted_dir. */
static u64 total_size GUARDED_BY(lock);
static struct stat counted_dir GUARDED_BY(lock);
/* What this perf has added. Written under the lock, and read without it. */
static u64 nr_added, added_size;

static int read_config(const char *name, const char *value, void *arg __maybe_unused)
{
	return strcmp(name, "buildid.max-kept") ? 0 : perf_config_u64(&max_size, name, value);
}

void kept_cache__init(void)
{
	perf_config(read_config, /*data=*/NULL);
}

static const char *entry_path(char path[PATH_MAX], const char *hex, const char *file)
{
	scnprintf(path, PATH_MAX, "%s/" KEPT "/%s/%s", buildid_dir, hex, file);
	return path;
}

static enum cache_result find_key(const struct build_id *bid, const struct fingerprint *print,
				  char key[CACHE_KEY_SIZE])
{
	char hex[SBUILD_ID_SIZE];

	build_id__snprintf(bid, hex, sizeof(hex));
	return fingerprint_cache__find(hex, print, key);
}

bool kept_cache__has(const struct build_id *bid, const struct fingerprint *print)
{
	char key[CACHE_KEY_SIZE];

	return build_id__is_defined(bid) && find_key(bid, print, key) == CACHE__FOUND;
}

static u64 entry_size(const char *hex)
{
	char path[PATH_MAX];
	u64 size = ENTRY_SIZE;
	struct stat st;

	if (!stat(entry_path(path, hex, "elf"), &st))
		size += st.st_size;
	/* build_id_cache__add() hard-links the debug file if it can, which takes no space. */
	if (!stat(entry_path(path, hex, "debug"), &st) && st.st_nlink == 1)
		size += st.st_size;
	return size;
}

static int check_limit(u64 size) EXCLUSIVE_LOCKS_REQUIRED(lock)
{
	char path[PATH_MAX];
	struct stat now;

	if (stat(entry_path(path, "", ""), &now)) {
		total_size = 0;
	} else if (now.st_nlink != counted_dir.st_nlink ||
		   memcmp(&now.st_mtim, &counted_dir.st_mtim, sizeof(now.st_mtim))) {
		struct strlist *ids = lsdir(path, lsdir_no_dot_filter);
		struct str_node *id;

		counted_dir = now;
		total_size = 0;
		for (id = ids ? strlist__first(ids) : NULL; id; id = strlist__next(id))
			total_size += entry_size(id->s);
		strlist__delete(ids);
	}
	return total_size + size + ENTRY_SIZE > max_size ? -EFBIG : 0;
}

int kept_cache__check_room(u64 size)
{
	int err;

	mutex_lock(&lock);
	err = check_limit(size);
	mutex_unlock(&lock);

	mkdir(buildid_dir, 0755);
	return err ?: READ_ONCE(added_size) + size > headroom__space(buildid_dir) ? -ENOSPC : 0;
}

/*
 * Add an entry's debug file and its link in .build-id, if they are missing. Its elf must exist.
 * Pass no realname, so that no SDT events are cached: a file with no path cannot be probed.
 */
static int publish_entry(const char *hex)
{
	return build_id_cache__add(hex, "/" KEPT, /*realname=*/NULL, /*nsi=*/NULL,
				   /*is_kallsyms=*/false, /*is_vdso=*/false, /*proper_name=*/NULL,
				   /*root_dir=*/NULL);
}

static int write_entry(int fd, const char *name, const char *hex)
{
	const char *copy = fd__path(fd);
	char path[PATH_MAX];
	int name_fd;

	if (mkdir(entry_path(path, hex, ""), 0700) && errno != EEXIST)
		return -ENOSPC;

	entry_path(path, hex, "name");
	name_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	writen(name_fd, name, strlen(name));
	close(name_fd);

	/* The O_TMPFILE may be on another file system. */
	if (linkat(AT_FDCWD, copy, AT_FDCWD, entry_path(path, hex, "elf"), AT_SYMLINK_FOLLOW) &&
	    errno != EEXIST && copyfile_mode(copy, path, 0600))
		return -ENOSPC;

	/* Remove a link to an empty entry, which would hide the new one. */
	if (build_id_cache__linkname(hex, path, sizeof(path)))
		unlink(path);
	return publish_entry(hex) ? -ENOSPC : 0;
}

int kept_cache__add(int fd, const struct kept_file *id)
{
	char hex[CACHE_KEY_SIZE], path[PATH_MAX];
	struct stat st;
	int dir, err;
	u64 size;

	mkdir(entry_path(path, "", ""), 0700);
	dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return -ENOSPC;

	/* Other perfs may be adding files too. */
	flock(dir, LOCK_EX);
	mutex_lock(&lock);
	err = fstat(fd, &st) ? -errno : check_limit(st.st_size);
	if (!err && find_key(&id->bid, &id->print, hex) != CACHE__FOUND) {
		err = write_entry(fd, id->name, hex);
		size = entry_size(hex);
		total_size += size;
		fstat(dir, &counted_dir);
		WRITE_ONCE(nr_added, nr_added + !err);
		WRITE_ONCE(added_size, added_size + size);
	}
	mutex_unlock(&lock);
	close(dir);
	return err;
}

void kept_cache__download_debug_file(const struct build_id *bid)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	char hex[SBUILD_ID_SIZE], path[PATH_MAX];

	build_id__snprintf(bid, hex, sizeof(hex));
	if (urls && *urls && !build_id__is_own(bid) && !access(entry_path(path, hex, "elf"), F_OK))
		publish_entry(hex);
}

static bool is_linked(const char *hex)
{
	char link[PATH_MAX], target[sizeof("../../" KEPT "/")] = "";

	return build_id_cache__linkname(hex, link, sizeof(link)) &&
	       readlink(link, target, sizeof(target) - 1) > 0 && !strcmp(target, "../../" KEPT "/");
}

static bool read_probes_link(const char *hex, char target[PATH_MAX])
{
	char link[PATH_MAX];

	memset(target, 0, PATH_MAX);
	return readlink(entry_path(link, hex, "probes"), target, PATH_MAX - 1) > 0 &&
	       strstarts(target, "../../") && !access(link, F_OK);
}

bool kept_cache__lacks_path(const char *sbuild_id)
{
	char target[PATH_MAX];

	return is_linked(sbuild_id) && !read_probes_link(sbuild_id, target);
}

char *kept_cache__referred_path(const char *sbuild_id)
{
	char target[PATH_MAX];

	if (!is_linked(sbuild_id) || !read_probes_link(sbuild_id, target))
		return NULL;
	return strdup(dirname(dirname(target + strlen("../.."))));
}

void kept_cache__refer_to_path(const char *sbuild_id, const char *name, struct nsinfo *nsi)
{
	char link[PATH_MAX], target[PATH_MAX], *dir;

	if (!kept_cache__lacks_path(sbuild_id))
		return;

	dir = build_id_cache__cachedir(sbuild_id, name, nsi, /*is_kallsyms=*/false,
				       /*is_vdso=*/false);
	if (!dir)
		return;

	scnprintf(target, sizeof(target), "../..%s/probes", dir + strlen(buildid_dir));
	free(dir);
	unlink(entry_path(link, sbuild_id, "probes"));
	if (symlink(target, link))
		pr_debug("Cannot link %s: %m\n", link);
}

void kept_cache__print_summary(FILE *out)
{
	u64 nr = READ_ONCE(nr_added);

	if (nr)
		fprintf(out, "[ perf record: Kept %d file%s (%.3f MB) in %s, see %s ]\n",
			(int)nr, nr > 1 ? "s" : "", READ_ONCE(added_size) / 1024.0 / 1024.0,
			buildid_dir, "perf buildid-cache -l");
}

static void read_name(const char *hex, char name[PATH_MAX])
{
	char path[PATH_MAX], *saved = NULL;
	size_t len;

	printable_name(name, filename__read_str(entry_path(path, hex, "name"), &saved, &len) ?
		       "" : saved, PATH_MAX);
	free(saved);
}

void kept_cache__list(FILE *out)
{
	char name[PATH_MAX], path[PATH_MAX];
	struct strlist *ids = lsdir(entry_path(path, "", ""), lsdir_no_dot_filter);

	for (struct str_node *id = ids ? strlist__first(ids) : NULL; id; id = strlist__next(id)) {
		read_name(id->s, name);
		fprintf(out, "%s " KEPT "%s\n", id->s, name);
	}
	strlist__delete(ids);
}

static bool remove_entry(const char *hex)
{
	char path[PATH_MAX];

	/* The link in .build-id may be missing, or lead to an ordinary entry with the same id. */
	return is_linked(hex) ? !build_id_cache__remove_s(hex) : !rm_rf(entry_path(path, hex, ""));
}

int kept_cache__remove(const char *what, bool takes_path)
{
	char name[PATH_MAX], path[PATH_MAX];
	struct strlist *ids;
	int nr = 0;

	if (what && what[0] == '/' && !takes_path)
		return 0;
	if (what && strstarts(what, KEPT))
		what += strlen(KEPT);

	ids = lsdir(entry_path(path, "", ""), lsdir_no_dot_filter);
	for (struct str_node *id = ids ? strlist__first(ids) : NULL; id; id = strlist__next(id)) {
		read_name(id->s, name);
		if (!what || !strcmp(what, id->s) || !strcmp(what, name))
			nr += remove_entry(id->s);
	}
	strlist__delete(ids);
	return nr;
}
