/* The entries of a directory, such as the processes of a /proc. Unlike readdir(3), this does not
 * allocate. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

struct listing {
    int fd; /* the caller closes it; -1 gives an empty list */
    ssize_t at;
    ssize_t len; /* negative after an error */
    _Alignas(struct dirent64) char entries[2048];
};

struct listing listing_open(int dir, const char *path);
/* The next name other than "." and "..". NULL at the end. */
const char *listing_next(struct listing *list);
/* The next name that is a number. 0 at the end. */
pid_t listing_next_pid(struct listing *list);

/* The letter that ps(1) shows, from a thread's stat file; '?' if that cannot be read. */
char thread_state(int stat_fd);
/* The same, of an entry of a /proc or of its task directories. */
char thread_state_at(int dir, pid_t thread);
