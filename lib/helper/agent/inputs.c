#include "helper/agent/inputs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "helper/agent/caller.h"
#include "sandbox/jail/file_calls.h"

static int compare_inodes(const void *a, const void *b)
{
    const ino_t first = ((const struct kept_input *)a)->info.st_ino;
    const ino_t second = ((const struct kept_input *)b)->info.st_ino;
    return (first > second) - (first < second);
}

bool inputs_note(struct kept_inputs *inputs, int disk_fd)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (fstatat(disk_fd, inputs->items[i].path, &inputs->items[i].info, 0) != 0)
            return false;
    if (inputs->count > 1)
        qsort(inputs->items, inputs->count, sizeof *inputs->items, compare_inodes);
    return true;
}

/* libc reaches a descriptor's file through /proc/self, which here would be the agent. */
static bool stat_named(int proc_fd, const struct seccomp_notif *call, const struct file_call *row,
                       struct stat *out)
{
    static const char self[] = "/proc/self/";
    const __u64 *args = call->data.args;
    char path[PATH_MAX + 1] = "";
    if (row->path != NO_ARGUMENT && args[row->path])
        (void)caller_read(proc_fd, call, args[row->path], path, PATH_MAX);
    const bool is_in_self = strncmp(path, self, strlen(self)) == 0;
    const int dir = row->dir == NO_ARGUMENT ? AT_FDCWD : (int)args[row->dir];
    char link[48];
    if (is_in_self || dir == AT_FDCWD)
        (void)snprintf(link, sizeof link, "%u%s", call->pid, is_in_self ? "" : "/cwd");
    else
        (void)snprintf(link, sizeof link, "%u/fd/%d", call->pid, dir);
    AUTO_FD int start = openat(proc_fd, link, O_PATH | O_CLOEXEC);
    const bool follows = row->error == EROFS &&
                         (row->flags == NO_ARGUMENT || !(args[row->flags] & AT_SYMLINK_NOFOLLOW));
    return fstatat(start, path + (is_in_self ? strlen(self) : 0), out,
                   AT_EMPTY_PATH | (follows ? 0 : AT_SYMLINK_NOFOLLOW)) == 0;
}

int inputs_refusal(const struct kept_inputs *inputs, int proc_fd, const struct seccomp_notif *call)
{
    for (size_t i = 0; inputs->count > 0 && i < LEN(file_calls); i++) {
        const struct file_call *row = &file_calls[i];
        struct kept_input named;
        if (row->number == call->data.nr && stat_named(proc_fd, call, row, &named.info) &&
            named.info.st_dev == inputs->items[0].info.st_dev &&
            bsearch(&named, inputs->items, inputs->count, sizeof named, compare_inodes))
            return row->error;
    }
    return 0;
}

/* No call sets the time of the last change, but its clock is coarse. */
static bool is_same(const struct stat *a, const struct stat *b)
{
    return stat_is_same_file(a, b) && a->st_mode == b->st_mode && a->st_size == b->st_size &&
           memcmp(&a->st_mtim, &b->st_mtim, sizeof a->st_mtim) == 0 &&
           memcmp(&a->st_ctim, &b->st_ctim, sizeof a->st_ctim) == 0;
}

bool inputs_have_changed(const struct kept_inputs *inputs, int disk_fd)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct stat now;
        if (fstatat(disk_fd, inputs->items[i].path, &now, AT_SYMLINK_NOFOLLOW) != 0 ||
            !is_same(&now, &inputs->items[i].info))
            return true;
    }
    return false;
}
