/* In a user namespace, overlayfs answers EXDEV to the renaming of a directory that has a part in a
 * lower layer. So init hears of each rename, and first moves what such a directory holds into a new
 * one of the same name. The call itself is then the program's, under its own rights.
 *
 * The paths are the program's, and it may change them at any time. So they only choose a directory
 * of an overlay, where the program may write anyway, and the tmpfs bounds what is copied. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/overlay_inside.h"

enum { DEPTH_MAX = 128 };

/* Through no link, and into no other mount. */
static int open_directory(int parent, const char *name)
{
    const struct open_how how = {O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0,
                                 RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return (int)syscall(SYS_openat2, parent, name, &how, sizeof how);
}

static bool move_entries(int parent, const char *from, const char *to)
{
    AUTO_FD int source = open_directory(parent, from);
    AUTO_FD int target = open_directory(parent, to);
    struct listing listing = {source};
    if (source < 0 || target < 0)
        return false;
    for (const char *name; (name = listing_next(&listing));)
        if (renameat(source, name, target, name) != 0)
            return false;
    return listing.len == 0;
}

/* All that it holds is in the upper layer by now, so this is quick, and can be undone. */
static bool replace_directory(int parent, const char *name, const struct stat *before)
{
    uint64_t unique = 0;
    char staged[32];
    (void)!getrandom(&unique, sizeof unique, 0);
    (void)snprintf(staged, sizeof staged, ".sbx-%016llx", (unsigned long long)unique);
    if (mkdirat(parent, staged, 0700) != 0)
        return false;
    AUTO_FD int made = open_directory(parent, staged);
    if (made >= 0 && fchmod(made, before->st_mode & ALLPERMS) == 0 &&
        move_entries(parent, name, staged) && renameat(parent, staged, parent, name) == 0)
        return futimens(made, (const struct timespec[]){before->st_atim, before->st_mtim}) == 0;
    const int cause = errno;
    (void)move_entries(parent, staged, name);
    (void)unlinkat(parent, staged, AT_REMOVEDIR);
    errno = cause;
    return false;
}

static bool fits_in_memory(int parent, const char *name, int64_t memory_bytes)
{
    struct stat info;
    struct statfs disk;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || fstatfs(parent, &disk) != 0)
        return false;
    errno = ENOSPC;
    return !S_ISREG(info.st_mode) ||
           info.st_size <= memory_bytes - (int64_t)(disk.f_blocks - disk.f_bfree) * disk.f_bsize;
}

/* Any change of an attribute copies a file up. After that, overlayfs gives a directory one link if
 * it has a lower part. */
static bool move_to_upper(int parent, const char *name, int64_t memory_bytes, unsigned depth)
{
    const struct timespec access_only[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    struct stat info;
    if (!fits_in_memory(parent, name, memory_bytes) ||
        utimensat(parent, name, access_only, AT_SYMLINK_NOFOLLOW) != 0 ||
        fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISDIR(info.st_mode) || info.st_nlink != 1)
        return true;
    errno = EXDEV;
    AUTO_FD int dir = depth < DEPTH_MAX ? open_directory(parent, name) : -1;
    struct listing listing = {dir};
    if (dir < 0)
        return false;
    for (const char *child; (child = listing_next(&listing));)
        if (!move_to_upper(dir, child, memory_bytes, depth + 1))
            return false;
    return listing.len == 0 && replace_directory(parent, name, &info);
}

struct operand {
    uint64_t dir; /* the call's arguments */
    uint64_t address;
    char path[PATH_MAX];
    const char *name;
    int parent;
    dev_t device;
};

static void operand_close(struct operand *operand)
{
    fd_close(&operand->parent);
}

/* A read that meets the end of a mapping is short. */
static bool read_path(pid_t caller, struct operand *operand)
{
    const struct iovec own = {operand->path, sizeof operand->path};
    const struct iovec callers = {(void *)(uintptr_t)operand->address, // NOLINT(*-int-to-ptr)
                                  sizeof operand->path};
    const ssize_t len = process_vm_readv(caller, &own, 1, &callers, 1, 0);
    return len > 0 && memchr(operand->path, '\0', (size_t)len);
}

static int open_start(int proc_fd, pid_t caller, int dir)
{
    char link[48];
    if (dir == AT_FDCWD)
        (void)snprintf(link, sizeof link, "%d/cwd", caller);
    else
        (void)snprintf(link, sizeof link, "%d/fd/%d", caller, dir);
    return openat(proc_fd, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Finds its directory and its name there. /proc/self would be init's, so no such link is taken. */
static bool resolve(int proc_fd, pid_t caller, struct operand *operand)
{
    char *path = operand->path;
    if (!read_path(caller, operand))
        return false;
    for (size_t len = strlen(path); len > 1 && path[len - 1] == '/';)
        path[--len] = '\0';
    AUTO_FD int start = *path == '/' ? -1 : open_start(proc_fd, caller, (int)operand->dir);
    char *slash = strrchr(path, '/');
    operand->name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    const struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, 0, RESOLVE_NO_MAGICLINKS};
    operand->parent = (int)syscall(SYS_openat2, start, slash ? path : ".", &how, sizeof how);
    struct stat info;
    if (operand->parent < 0 || fstat(operand->parent, &info) != 0)
        return false;
    operand->device = info.st_dev;
    return strcmp(operand->name, ".") != 0 && strcmp(operand->name, "..") != 0;
}

static bool is_overlay(const struct overlay_mounts *mounts, dev_t device)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->devices[i] == device)
            return true;
    return false;
}

static bool is_directory(const struct operand *operand)
{
    struct stat info;
    return fstatat(operand->parent, operand->name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(info.st_mode) && info.st_dev == operand->device;
}

/* The kernel has the better answer to all but a lack of room. */
static int prepare(const struct overlay_mounts *mounts, const struct operand *operand)
{
    return !is_directory(operand) ||
                   move_to_upper(operand->parent, operand->name, mounts->memory_bytes, 0) ||
                   errno != ENOSPC
               ? 0
               : ENOSPC;
}

int overlay_prepare_rename(const struct overlay_mounts *mounts, int proc_fd,
                           const struct seccomp_notif *call)
{
    const __u64 *args = call->data.args;
    const pid_t caller = (pid_t)call->pid;
    const bool has_dirs = call->data.nr == SYS_renameat || call->data.nr == SYS_renameat2;
    const bool is_exchange = call->data.nr == SYS_renameat2 && (args[4] & RENAME_EXCHANGE);
    const uint64_t here = (uint64_t)AT_FDCWD;
    CLEANUP(operand_close)
    struct operand from = {has_dirs ? args[0] : here, args[has_dirs ? 1 : 0], .parent = -1};
    CLEANUP(operand_close)
    struct operand to = {has_dirs ? args[2] : here, args[has_dirs ? 3 : 1], .parent = -1};
    if (!resolve(proc_fd, caller, &from) || !is_overlay(mounts, from.device) ||
        (!is_exchange && !is_directory(&from)) || !resolve(proc_fd, caller, &to) ||
        to.device != from.device)
        return 0;
    return prepare(mounts, &from) ?: (is_exchange ? prepare(mounts, &to) : 0);
}
