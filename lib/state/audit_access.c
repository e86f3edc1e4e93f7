#include "state/audit_access.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "state/audit_origin.h"
#include "state/audit_reader.h"

static const gid_t no_group = (gid_t)-1;

static bool set_group(int fd, gid_t gid, mode_t more)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return false;
    const bool is_dir = S_ISDIR(info.st_mode);
    if (gid == no_group)
        return fchmod(fd, is_dir ? 0700 : 0600) == 0;
    return (info.st_gid == gid || fchown(fd, (uid_t)-1, gid) == 0) &&
           fchmod(fd, (is_dir ? 0750 : 0640) | more) == 0;
}

void audit_copy_access(int fd, int model)
{
    struct stat info;
    if (fstat(model, &info) == 0 && (info.st_mode & S_IRGRP))
        (void)set_group(fd, info.st_gid, 0);
}

int audit_create_file(const struct state *state, const char *name, int model)
{
    (void)unlinkat(state->fd, name, 0);
    const int fd = state_open_file(state, name, O_WRONLY | O_EXCL);
    if (fd >= 0)
        audit_copy_access(fd, model);
    return fd;
}

bool audit_commit_draft(const struct state *state, int fd, const char *name)
{
    AUTO_FD int segments = state_open_to_read(state, AUDIT_SEGMENTS);
    return segments >= 0 && fsync(fd) == 0 &&
           renameat(state->fd, AUDIT_DRAFT, state->fd, name) == 0 && fsync(segments) == 0 &&
           fsync(state->fd) == 0;
}

bool audit_replace_file(const struct state *state, const char *name, struct bytes content,
                        int model)
{
    AUTO_FD int fd = audit_create_file(state, AUDIT_DRAFT, model);
    return fd >= 0 && fd_write_all(fd, content.data, content.len) &&
           audit_commit_draft(state, fd, name);
}

static bool find_group(const char *name, gid_t *out, struct error *err)
{
    const struct group *group = getgrnam(name);
    const size_t digits = strspn(name, "0123456789");
    if (!group && (digits == 0 || digits > 9 || name[digits]))
        return fail(err, REASON_BAD_INPUT, "there is no group \"%.100s\"", name);
    *out = group ? group->gr_gid : (gid_t)strtoul(name, NULL, 10);
    return *out == getegid() || group_member(*out) || geteuid() == 0 ||
           fail(err, REASON_BAD_INPUT,
                "the log's owner is not in the group %.100s; add it with usermod -aG", name);
}

static bool share_file(const struct state *state, const char *name, gid_t gid, mode_t more)
{
    AUTO_FD int fd = state_open_to_read(state, name);
    return fd >= 0 ? set_group(fd, gid, more) : errno == ENOENT;
}

/* New files are made in audit/, so with its setgid bit they get the group even from a runner that
 * was started before the owner joined it. */
static bool share_all(const struct state *state, gid_t gid)
{
    AUTO_FD int log = state_open_file(state, AUDIT_LOG, O_RDONLY);
    if (log < 0 || !set_group(log, gid, 0) ||
        (mkdirat(state->fd, AUDIT_SEGMENTS, 0700) != 0 && errno != EEXIST) ||
        !share_file(state, AUDIT_SEGMENTS, gid, S_ISGID))
        return false;
    for (struct audit_file segment = {""}; audit_next_segment(state, &segment);)
        if (!share_file(state, segment.name, gid, 0))
            return false;
    return errno == 0 && share_file(state, AUDIT_CHECKPOINT, gid, 0) &&
           share_file(state, STATE_IDENTITY, gid, 0) && set_group(state->fd, gid, 0);
}

bool audit_share(const struct state *state, const char *group, struct error *err)
{
    gid_t gid = no_group;
    if (group && !find_group(group, &gid, err))
        return false;
    AUTO_FD int prune_lock = state_open_file(state, AUDIT_PRUNE_LOCK, O_RDONLY);
    AUTO_FD int lock = state_open_file(state, AUDIT_LOCK, O_RDONLY);
    return (prune_lock >= 0 && lock >= 0 && flock(prune_lock, LOCK_EX) == 0 &&
            flock(lock, LOCK_EX) == 0 && share_all(state, gid)) ||
           fail_errno(err, REASON_STATE, "cannot change who may read the audit log in %s",
                      state->path);
}
