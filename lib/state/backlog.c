#include "state/backlog.h"

#include <errno.h>
#include <fcntl.h>

#include "core/base/clock.h"
#include "core/os/fd.h"

#define BACKLOG_FILE "backlog.lock"

/* Whatever sbx-reap found unlocked before this had expired before `clock_ms`. */
void backlog_open(struct pool *pool, struct backlog *backlog, const struct state *state)
{
    *backlog = (struct backlog){PTHREAD_MUTEX_INITIALIZER,
                                state->id ? state_open_file(state, BACKLOG_FILE, O_RDONLY) : -1};
    const struct flock from_now = {.l_type = F_RDLCK, .l_start = unix_ms()};
    if (backlog->fd >= 0 && fcntl(backlog->fd, F_OFD_SETLK, &from_now) == 0)
        backlog->clock_ms = MAX(unix_ms(), from_now.l_start);
    else
        fd_close(&backlog->fd);
    fd_keep(pool, backlog->fd);
}

int64_t backlog_enter(struct backlog *backlog, int64_t idle_ms)
{
    if (backlog->fd < 0)
        return 0;
    pthread_mutex_lock(&backlog->lock);
    backlog->unclaimed++;
    backlog->clock_ms += MAX(MIN(idle_ms, unix_ms() - backlog->clock_ms), 0);
    const int64_t clock_ms = backlog->clock_ms;
    pthread_mutex_unlock(&backlog->lock);
    return clock_ms;
}

/* What follows a contract in the input was not waiting before that one was sealed. So a service
 * that keeps up holds no marker for long. */
void backlog_leave(struct backlog *backlog, int64_t sealed_ms)
{
    if (backlog->fd < 0)
        return;
    pthread_mutex_lock(&backlog->lock);
    backlog->clock_ms = MAX(backlog->clock_ms, MIN(sealed_ms, unix_ms()));
    if (--backlog->unclaimed == 0)
        (void)fcntl(backlog->fd, F_OFD_SETLK,
                    &(struct flock){.l_type = F_UNLCK, .l_len = backlog->clock_ms});
    pthread_mutex_unlock(&backlog->lock);
}

bool backlog_holds(const struct state *state, int64_t expired_at_ms)
{
    /* The time is read first: a runner that starts after the look at the locks is then too late. */
    const int64_t now = unix_ms();
    if (now <= expired_at_ms)
        return true;
    if (now - BACKLOG_MAX_MS > expired_at_ms)
        return false;
    AUTO_FD int fd = state_open_to_read(state, BACKLOG_FILE);
    if (fd < 0)
        return errno != ENOENT;
    struct flock byte = {.l_type = F_WRLCK, .l_start = expired_at_ms, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}
