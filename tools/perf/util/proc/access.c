// SPDX-License-Identifier: GPL-2.0
/* A process can map a file that its user may not read, such as a program of mode 0711. */
#include "access.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <api/fs/fs.h>

/* Is @id among the first @max numbers of a line of /proc/PID/status? */
static bool line_has(char *status, const char *label, int max, unsigned long id)
{
	char *next = strstr(status, label);

	for (next = next ? next + strlen(label) : NULL; next && max--; ) {
		next += strspn(next, " \t");
		if (*next < '0' || *next > '9')
			break;
		if (strtoul(next, &next, 10) == id)
			return true;
	}
	return false;
}

int proc__check_read_access(pid_t pid, int fd)
{
	/* Such a list can take away what the mode gives to all but the owner. */
	bool has_acl = fgetxattr(fd, "system.posix_acl_access", NULL, 0) > 0, may_read;
	char entry[32], *status;
	struct stat st;
	size_t size;

	if (geteuid())
		return 0;
	if (fstat(fd, &st))
		return -EACCES;
	if ((st.st_mode & 0444) == 0444 && !has_acl)
		return 0;

	snprintf(entry, sizeof(entry), "%d/status", pid);
	if (procfs__read_str(entry, &status, &size))
		return -ESRCH;

	if (line_has(status, "\nUid:", 1, 0))
		may_read = true;
	else if (line_has(status, "\nUid:", 1, st.st_uid))
		may_read = st.st_mode & 0400;
	else if (line_has(status, "\nGid:", 1, st.st_gid) ||
		 line_has(status, "\nGroups:", -1, st.st_gid))
		may_read = !has_acl && (st.st_mode & 0040);
	else
		may_read = !has_acl && (st.st_mode & 0004);
	free(status);
	return may_read ? 0 : -EACCES;
}
