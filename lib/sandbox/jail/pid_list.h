/* The processes of a /proc, or the threads of one. Unlike readdir(3), this does not allocate. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

struct pid_list {
    int fd; /* the caller closes it; -1 gives an empty list */
    size_t at;
    size_t len;
    _Alignas(struct dirent64) char entries[2048];
};

struct pid_list pid_list_open(int dir, const char *path);
/* 0 at the end. */
pid_t pid_list_next(struct pid_list *list);

/* The letter that ps(1) shows, from a thread's stat file; '?' if that cannot be read. */
char thread_state(int stat_fd);
/* The same, of an entry of a /proc or of its task directories. */
char thread_state_at(int dir, pid_t thread);
