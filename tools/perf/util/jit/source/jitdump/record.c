// SPDX-License-Identifier: GPL-2.0
/* Jitdumps in perf record. Their functions are dated by their stamps, if those can be used. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "debug.h"
#include "dump.h"
#include "jit/record/followed.h"
#include "strbuf.h"
#include "time-utils.h"
#include "tsc.h"
#include "watch/mounts.h"
#include "watch/outbox.h"
#include "watch/watch.h"

#define SLICE_SIZE (1024 * 1024)
#define NO_DUMP "it is no jitdump"

struct polled_dump {
	struct polled_listing listing;
	/* As in struct listing_info. */
	u64 id;
	struct stamp_clock clock;
	uid_t owner;
	/* The time of the newest event when the file was first opened. */
	u64 opened_at;
	/* Why the file cannot be read, once that has been tried. */
	const char *failure;
	/* The dump may be an ancestor's. */
	bool is_inherited;
	/* The process is in a time namespace, so its CLOCK_MONOTONIC is not perf's. */
	bool has_time_offset;
	/* Its marker is a guess, and no header has borne that out so far. */
	bool is_unproven;
};

static void polled_dumps__init(struct jit_follower *follower)
{
	clock_pairs__init(&record_watch__outbox(follower->watch)->attr);
}

static int open_marker(struct perf_map_file *file)
{
	const struct dump_marker *marker = file->fixed_arg;

	return perf_map_finder__may_open(&file->finder, marker->name, marker->ino) ?
	       dump_marker__open(marker) : -EWOULDBLOCK;
}

static const struct dump_marker *listing__marker(const struct polled_listing *listing)
{
	return listing->source == JIT_SOURCE__jitdump ? listing->file.fixed_arg : NULL;
}

static bool followed__takes_dump(const struct followed *followed, const struct dump_marker *marker)
{
	const struct polled_listing *listing;
	size_t nr = 0;

	for_each_listing(listing, followed) {
		if (!listing__marker(listing) || listing->until != TIME_LATEST)
			continue;
		/* A runtime that begins the same file anew maps it again. A poll will tell. */
		if (listing__marker(listing)->ino == marker->ino)
			return false;
		nr += listing__marker(listing)->is_guess == marker->is_guess;
	}
	if (!marker->is_stale && !marker->is_guess && !dump_marker__fits(marker, nr))
		pr_warning_once("Process %d has too many jitdumps: not saving all.\n", marker->pid);
	return dump_marker__fits(marker, nr);
}

static void polled_dump__discover(struct followed *followed, const struct perf_record_mmap2 *event,
				  u64 time)
{
	struct dump_marker *marker = event ? dump_marker__new(event, time) : NULL;
	struct polled_listing *listing = NULL;

	/* A new file may soon be out of reach. An old one waits until its process is sampled. */
	if (time)
		followed__schedule(followed);
	if (marker && followed__takes_dump(followed, marker))
		listing = followed__add_listing(followed, JIT_SOURCE__jitdump,
						sizeof(struct polled_dump));
	if (!listing) {
		free(marker);
		return;
	}

	listing->file.open_fixed = open_marker;
	listing->file.fixed_arg = marker;
	container_of(listing, struct polled_dump, listing)->is_unproven = marker->is_guess;
	listing->may_block_umount = !path__is_pinned(marker->name);
	/* Children can go on writing to the dump of a process that is gone. */
	listing->is_eager = true;
}

static void polled_dump__describe(const struct polled_listing *listing, struct listing_state *state)
{
	const struct polled_dump *dump = (const void *)listing;
	struct listing_info *info = &state->info;

	strlcpy(info->refusal, dump->failure ?: "", sizeof(info->refusal));
	info->key = listing__marker(listing)->ino;
	info->mapped_at = listing__marker(listing)->mapped_at;
	/* A process that perf saw as root may have become the dump's owner since. */
	info->fsuid = info->fsuid ?: dump->owner;
	info->id = dump->id;
	info->clock = dump->clock;
	info->is_shared = dump->is_inherited;
	state->shared_at = dump->is_inherited;
	/* This keeps a file that may be no dump out of the recording. */
	if (dump->is_unproven) {
		info->refusal[0] = '\0';
		info->exists = false;
		state->is_sampled = false;
	}
}

static bool has_time_offset(pid_t pid)
{
	long long seconds, nanoseconds;

	return proc__scan(pid, "timens_offsets", "monotonic", "%lld %lld", &seconds,
			  &nanoseconds) == 2 && (seconds || nanoseconds);
}

/* Returns why the file cannot be followed, or NULL. */
static const char *polled_dump__open(struct polled_dump *dump)
{
	struct perf_map_file *file = &dump->listing.file;
	struct dump_header header;
	struct stat st;
	int fd;

	/*
	 * A writer keeps its dump open. Test that first: the lease check takes a lock that
	 * stalls all file locking.
	 */
	if (dump->is_unproven && !dump_marker__is_open(file->fixed_arg))
		return NO_DUMP;

	fd = open_marker(file);
	if (fd >= 0 && dump->is_unproven && dump_header__read(&header, fd) == DUMP__FOREIGN) {
		close(fd);
		return NO_DUMP;
	}
	if (fd >= 0) {
		file->fd = fd;
		dump->owner = fstat(fd, &st) ? (uid_t)-1 : st.st_uid;
		file->can_hold = perf_map_finder__may_hold(&file->finder, fd);
		dump->has_time_offset = has_time_offset(file->finder.process.pid);
		return NULL;
	}
	return fd == -EWOULDBLOCK ? "it has a write lease, which reading it would break" :
	       fd == -EMFILE ? "there are too few file descriptors" :
	       fd == -EACCES || fd == -EPERM ? "you may not read it" :
	       fd == -ENOENT || fd == -ESRCH || fd == -ESTALE ?
	       "it was gone before it could be opened" : "it cannot be opened";
}

/* After an exec, a dump gets one last poll, unless the next program has begun the file anew. */
static bool polled_dump__may_poll(struct polled_dump *dump)
{
	struct polled_listing *listing = &dump->listing, *other;
	bool may_poll, is_taken_over = false, was_too_late = false;

	mutex_lock(listing->lock);
	for_each_listing(other, listing->followed) {
		const struct dump_marker *next = listing__marker(other);

		if (next && other->until > listing->until &&
		    next->ino == listing__marker(listing)->ino) {
			is_taken_over = true;
			/* The first poll came before the exec was known, but after it happened. */
			was_too_late |= next->mapped_at && next->mapped_at <= dump->opened_at;
		}
	}
	may_poll = listing->is_eager && !is_taken_over;
	listing->is_eager = listing->until == TIME_LATEST;
	mutex_unlock(listing->lock);

	if (is_taken_over && (!dump->id || was_too_late)) {
		/* No file has this id, so a report will not read the next program's. */
		dump->id = UINT64_MAX;
		dump->failure = "it was overwritten before it could be read";
	}
	return may_poll;
}

static struct poll_result polled_dump__poll(struct polled_listing *listing,
					    const struct poll_context *context __maybe_unused)
{
	struct polled_dump *dump = (void *)listing;
	struct perf_map_file *file = &listing->file;
	const struct perf_map_version old = file->version;
	pid_t nspid = listing->followed->known.info.nspid;
	struct poll_result result = { .batch.absent_at = old.exists ? listing->polled_at : 0 };
	bool may_poll = polled_dump__may_poll(dump);
	enum perf_map_change change;
	enum dump_status status;
	struct dump_header header;

	if (may_poll && !old.exists && !dump->failure) {
		dump->failure = polled_dump__open(dump);
		dump->opened_at = record_watch__latest_time(listing->followed->follower->watch);
	}
	listing->may_block_umount &= !dump->failure;
	if (!may_poll || dump->failure)
		return result;

	change = perf_map_file__poll(file);
	/* A write changes the mtime before the size. */
	if (change == PERF_MAP__SAME ||
	    (file->version.size == old.size && perf_map_version__is_in(&old, file->fd)))
		return result;

	status = dump_header__read(&header, file->fd);
	if (dump->is_unproven && status == DUMP__FOREIGN) {
		dump->failure = NO_DUMP;
		return result;
	}

	dump->is_unproven &= status == DUMP__CUT;
	if (status == DUMP__OK) {
		dump->id = header.stamp;
		dump->is_inherited = dump_marker__may_be_inherited(listing__marker(listing),
								   header.pid, nspid);
		if (header.has_tsc || !dump->has_time_offset)
			dump->clock = clock_pairs__get(header.has_tsc);
	}
	result.has_batch = true;
	result.is_rewritten = change == PERF_MAP__REWRITTEN;
	return result;
}

static void dump_index__clear(struct listing_index *index)
{
	dump_content__exit(index->priv);
}

static int dump_index__parse(struct listing_index *index, const struct index_input *input,
			     const struct line_batch *batch)
{
	struct dump_content *content = index->priv;
	int ret = dump_content__parse(content, input->fd, batch->end, SLICE_SIZE);
	u64 stamp_now = content->header.has_tsc ? rdtsc() : rdclock();

	while (ret >= 0 && index->ranges.nr < content->nr) {
		const struct dump_entry *entry = &content->entries[index->ranges.nr];
		u64 time = stamp_clock__time(&input->info->clock, entry->stamp);

		/* Some runtimes use another clock than their header claims. */
		content->has_other_clock |= time && (entry->stamp > stamp_now ||
						     time + NSEC_PER_SEC < input->info->mapped_at);
		ret = listing_index__add_timed(index, entry->start, entry->size,
					       content->has_other_clock ? 0 : time, batch) ?: ret;
	}
	return ret;
}

static void dump_index__describe(const struct listing_index *index, struct listing_info *info)
{
	const struct dump_content *content = index->priv;
	/* After an error, the last entries of @content have no times. */
	size_t nr = min_t(size_t, dump_content__nr_before_cut(content), index->ranges.nr);

	if (content->has_other_clock)
		info->clock = (struct stamp_clock){};
	info->cut_at = nr ? index->times[nr - 1].seen_at ?: 1 :
			    stamp_clock__time(&info->clock, content->closed_stamp);
	info->is_shared |= content->is_shared;
	strlcpy(info->remark, content->problem, sizeof(info->remark));
}

static bool dump_index__read_name(struct listing_index *index, int fd, u32 entry,
				  struct strbuf *out)
{
	char *name = dump_content__name(index->priv, fd, entry);
	bool ok = name && !strbuf_addstr(out, name);

	free(name);
	return ok;
}

static void dump_index__read_details(struct listing_index *index, int fd, u32 entry,
				     struct strbuf *out)
{
	dump_content__details(index->priv, fd, entry, out);
}

static u8 *dump_index__read_code(struct listing_index *index, int fd, u32 entry,
				 u8 elf[SAVED_ELF_SIZE])
{
	return dump_content__code(index->priv, fd, entry, elf);
}

const struct jit_recorder jitdump__recorder = {
	.init = polled_dumps__init,
	.index_size = sizeof(struct dump_content),
	.entry_size = sizeof(struct dump_entry),
	.claims = mmap_event__is_dump_marker,
	.discover = polled_dump__discover,
	.describe = polled_dump__describe,
	.poll = polled_dump__poll,
	.clear_index = dump_index__clear,
	.parse = dump_index__parse,
	.describe_index = dump_index__describe,
	.read_name = dump_index__read_name,
	.read_details = dump_index__read_details,
	.read_code = dump_index__read_code,
};
