#include "run/session/expired.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"

#define DIRECTORY "expired-sessions"

bool expired_remember(const struct session *session, int64_t expires_at_ms)
{
    AUTO_POOL struct pool pool = {0};
    const struct timestamp time = timestamp_format(expires_at_ms);
    AUTO_FD int fd = state_open_file(session->state, path_join(&pool, DIRECTORY, session->key.text),
                                     O_WRONLY | O_TRUNC);
    return fd >= 0 && fd_write_all(fd, time.text, strlen(time.text));
}

bool expired_forget(const struct session *session)
{
    AUTO_POOL struct pool pool = {0};
    return unlinkat(session->state->fd, path_join(&pool, DIRECTORY, session->key.text), 0) == 0 ||
           errno == ENOENT;
}

int64_t expired_at_ms(const struct session *session)
{
    AUTO_POOL struct pool pool = {0};
    struct timestamp time;
    int64_t ms;
    return file_read_text(session->state->fd, path_join(&pool, DIRECTORY, session->key.text),
                          time.text, sizeof time.text) &&
                   timestamp_parse(time.text, &ms)
               ? ms
               : 0;
}

struct marker {
    const char *name;
    time_t made;
};

static int compare_newest_first(const void *a, const void *b)
{
    const time_t first = ((const struct marker *)a)->made;
    const time_t second = ((const struct marker *)b)->made;
    return (first < second) - (first > second);
}

bool expired_prune(const struct state *state)
{
    enum { DAY_SECONDS = 86400 };
    AUTO_POOL struct pool pool = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, DIRECTORY);
    if (!dir)
        return errno == ENOENT;
    struct {
        struct marker *items;
        size_t count;
    } markers = {0};
    struct stat info;
    for (const char *name; (name = dir_next(dir));)
        if (is_run_key(name) && fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            POOL_PUSH(&pool, &markers, (struct marker){pool_strdup(&pool, name), info.st_mtime});
    if (markers.count > 1)
        qsort(markers.items, markers.count, sizeof *markers.items, compare_newest_first);
    const time_t oldest = unix_ms() / 1000 - (time_t)EXPIRED_KEPT_DAYS * DAY_SECONDS;
    for (size_t i = 0; i < markers.count; i++)
        if ((i >= EXPIRED_KEPT_MAX || markers.items[i].made < oldest) &&
            unlinkat(dirfd(dir), markers.items[i].name, 0) != 0 && errno != ENOENT)
            return false;
    return true;
}
