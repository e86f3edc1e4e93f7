#include "sandbox/jail/pid_list.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"

struct pid_list pid_list_open(int dir, const char *path)
{
    return (struct pid_list){.fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

pid_t pid_list_next(struct pid_list *list)
{
    for (;;) {
        if (list->at == list->len) {
            const long len = syscall(SYS_getdents64, list->fd, list->entries, sizeof list->entries);
            if (len <= 0)
                return 0;
            list->at = 0;
            list->len = (size_t)len;
        }
        const struct dirent64 *entry = (const void *)(list->entries + list->at);
        list->at += entry->d_reclen;
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return pid;
    }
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
