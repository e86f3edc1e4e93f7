#include "state/waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/ulid.h"
#include "core/os/fd.h"
#include "state/audit_reader.h"

#define LIST_BYTES_MAX (256 * MIB)

/* This process's file: an array of struct waiter_ids, in which a free entry is all zeros. */
static struct {
    pthread_mutex_t lock;
    int fd;
    char name[64];
    size_t entry_count;
    size_t *free_entries;
    size_t free_count;
} own = {PTHREAD_MUTEX_INITIALIZER, -1};

struct waiter waiter_of(const struct state *state, const json_t *doc, int64_t read_ms)
{
    const char *tenant_id = doc_text(doc, "tenant_id");
    const char *execution_id = doc_text(doc, "execution_id");
    if (!state->id || !doc_is(doc, "contract") || !tenant_id || !execution_id)
        return (struct waiter){0};
    struct waiter waiter = {state, .since_ms = MIN(record_time(doc, "created_at"), read_ms)};
    (void)snprintf(waiter.ids.tenant_id, WAITER_ID_SIZE, "%s", tenant_id);
    (void)snprintf(waiter.ids.execution_id, WAITER_ID_SIZE, "%s", execution_id);
    return waiter;
}

/* A reaper may remove the file before it is locked. */
static bool open_own(const struct state *state)
{
    struct ulid ulid;
    while (own.fd < 0 && ulid_make(&ulid, &(struct error){0})) {
        (void)snprintf(own.name, sizeof own.name, WAITING_DIR "/%s", ulid.text);
        AUTO_FD int fd = state_open_file(state, own.name, O_WRONLY | O_EXCL);
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0)
            return false;
        if (state_is_file(state, own.name, fd))
            own.fd = fd_take(&fd);
    }
    return own.fd >= 0;
}

static void write_entry(size_t entry, const struct waiter_ids *ids)
{
    (void)!pwrite(own.fd, ids, sizeof *ids, (off_t)((entry - 1) * sizeof *ids));
}

static size_t take_entry(void)
{
    enum { GROWTH = 1024 };
    if (own.free_count > 0)
        return own.free_entries[--own.free_count];
    if (own.entry_count % GROWTH == 0)
        own.free_entries =
            must_realloc(own.free_entries, (own.entry_count + GROWTH) * sizeof *own.free_entries);
    return ++own.entry_count;
}

void waiter_list(struct waiter *waiter)
{
    if (!waiter->state || waiter->entry)
        return;
    pthread_mutex_lock(&own.lock);
    if (open_own(waiter->state)) {
        waiter->entry = take_entry();
        write_entry(waiter->entry, &waiter->ids);
    }
    pthread_mutex_unlock(&own.lock);
}

void waiter_unlist(struct waiter *waiter)
{
    if (!waiter->entry)
        return;
    pthread_mutex_lock(&own.lock);
    write_entry(waiter->entry, &(struct waiter_ids){0});
    own.free_entries[own.free_count++] = waiter->entry;
    waiter->entry = 0;
    if (own.free_count == own.entry_count) {
        (void)unlinkat(waiter->state->fd, own.name, 0);
        fd_close(&own.fd);
        own.entry_count = own.free_count = 0;
    }
    pthread_mutex_unlock(&own.lock);
}

bool waiter_find_order(struct pool *pool, const struct waiter *waiter, struct cancel_order *out,
                       struct error *err)
{
    *out = (struct cancel_order){0};
    return !waiter->state ||
           cancel_order_find(pool, waiter->state, waiter->ids.tenant_id, waiter->ids.execution_id,
                             waiter->since_ms, out, err);
}

bool waiter_is_cancelled(const struct waiter *waiter)
{
    AUTO_POOL struct pool pool = {0};
    struct cancel_order order;
    return waiter_find_order(&pool, waiter, &order, &(struct error){0}) && order.time_ms;
}

static bool is_held(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}

static bool add_entries(struct pool *pool, int dir, const char *name, struct waiters *out)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_BUF struct buf text = {0};
    if (fd < 0)
        return errno == ENOENT;
    if (is_held(fd) && !fd_read_all(fd, LIST_BYTES_MAX, &text))
        return false;
    struct waiter_ids ids;
    for (size_t at = 0; at + sizeof ids <= text.len; at += sizeof ids) {
        memcpy(&ids, text.data + at, sizeof ids);
        ids.tenant_id[WAITER_ID_SIZE - 1] = ids.execution_id[WAITER_ID_SIZE - 1] = '\0';
        if (*ids.tenant_id && *ids.execution_id)
            POOL_PUSH(pool, out, ids);
    }
    return true;
}

bool waiters_list(struct pool *pool, const struct state *state, struct waiters *out,
                  struct error *err)
{
    *out = (struct waiters){0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, WAITING_DIR);
    for (const char *name; dir && (name = dir_next(dir));)
        if (!add_entries(pool, dirfd(dir), name, out))
            break;
    return errno == 0 || errno == ENOENT ||
           fail_errno(err, REASON_STATE, "cannot list %s/" WAITING_DIR, state->path);
}

void waiters_remove_stale(int dir, const char *name)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && !is_held(fd))
        (void)unlinkat(dir, name, 0);
}
