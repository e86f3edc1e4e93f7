#include "sandbox/jail/listing.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"

struct listing listing_open(int dir, const char *path)
{
    return (struct listing){.fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

const char *listing_next(struct listing *list)
{
    for (;;) {
        if (list->at >= list->len) {
            list->at = 0;
            list->len = syscall(SYS_getdents64, list->fd, list->entries, sizeof list->entries);
            if (list->len <= 0)
                return NULL;
        }
        const struct dirent64 *entry = (const void *)(list->entries + list->at);
        list->at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
}

pid_t listing_next_pid(struct listing *list)
{
    for (const char *name; (name = listing_next(list));) {
        const pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 0)
            return pid;
    }
    return 0;
}

/* The name before it can hold anything. */
char thread_state(int stat_fd)
{
    char text[128] = "";
    const char *name_end = pread(stat_fd, text, sizeof text - 1, 0) > 0 ? strrchr(text, ')') : NULL;
    return (char)(name_end && name_end[1] ? name_end[2] : '?');
}

char thread_state_at(int dir, pid_t thread)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%d/stat", thread);
    AUTO_FD int stat_fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return thread_state(stat_fd);
}
