#include "sandbox/workspace/watches.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "core/os/gvisor.h"
#include "sandbox/workspace/archive.h"

enum { WATCHES_MAX = 16384 }; /* they come out of a quota that all of the user's programs share */

void watches_reset(struct watches *watches)
{
    *watches = (struct watches){watches->fd};
    if (watches->fd < 0 && !kernel_is_gvisor()) /* whose events are not known to be complete */
        watches->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void watches_add(struct pool *pool, struct watches *watches, int dir, const char *path)
{
    const uint32_t events = IN_OPEN | IN_CLOSE_WRITE | IN_ATTRIB | IN_MODIFY | IN_CREATE |
                            IN_DELETE | IN_MOVE | IN_ONLYDIR;
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", dir);
    const int id = watches->count < WATCHES_MAX ? inotify_add_watch(watches->fd, link, events) : -1;
    if (id < 0)
        watches->is_partial = true;
    else
        POOL_PUSH(pool, watches, (struct watch){id, path});
    watches->is_sorted = false;
}

static int compare_ids(const void *a, const void *b)
{
    const int left = ((const struct watch *)a)->id;
    const int right = ((const struct watch *)b)->id;
    return (left > right) - (left < right);
}

static const struct watch *find(struct watches *watches, int id)
{
    if (watches->count == 0)
        return NULL;
    if (!watches->is_sorted)
        qsort(watches->items, watches->count, sizeof *watches->items, compare_ids);
    watches->is_sorted = true;
    return bsearch(&(struct watch){id}, watches->items, watches->count, sizeof *watches->items,
                   compare_ids);
}

static enum watch_event event_of(uint32_t mask)
{
    return mask & IN_OPEN                     ? WATCH_OPENED
           : mask & IN_CLOSE_WRITE            ? WATCH_CLOSED
           : mask & IN_ATTRIB                 ? WATCH_STATUS
           : mask & (IN_CREATE | IN_MOVED_TO) ? WATCH_CREATED
                                              : WATCH_CHANGED;
}

void watches_read(struct watches *watches,
                  void (*report)(void *context, enum watch_event event, const char *path),
                  void *context)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    char path[ARCHIVE_PATH_MAX + 1];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(watches->fd, events, sizeof events))) > 0) {
        const struct inotify_event *event;
        for (const char *at = events; at < events + got; at += sizeof *event + event->len) {
            event = (const struct inotify_event *)(const void *)at;
            if (event->mask & IN_IGNORED || (event->mask & IN_ISDIR && event->mask & IN_OPEN))
                continue;
            const struct watch *watch = find(watches, event->wd);
            if (watch)
                (void)snprintf(path, sizeof path, "%s%s%s", watch->path, *watch->path ? "/" : "",
                               event->len ? event->name : "");
            if (event->mask & IN_Q_OVERFLOW)
                report(context, WATCH_LOST, NULL);
            else /* a directory that is not listed was removed while a file in it is open */
                report(context, event_of(event->mask), watch ? path : "");
        }
    }
    if (got == 0 || errno != EAGAIN)
        report(context, WATCH_LOST, NULL);
}
