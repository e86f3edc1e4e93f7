#include "state/cancel_order.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/ulid.h"
#include "core/crypto/sha256.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "state/audit_reader.h"

static const char *name_of(struct pool *pool, const char *tenant_id, const char *execution_id)
{
    const char *both = pool_printf(pool, "%s/%s", tenant_id, execution_id ? execution_id : "");
    return pool_printf(pool, CANCELS_DIR "/%s", sha256_of(bytes_of(both)).hex);
}

void cancel_order_put(json_t *record, const struct cancel_order *order)
{
    put_text(record, "user", order->user);
    if (order->sudo_user)
        put_text(record, "sudo_user", order->sudo_user);
    put_text(record, "reason", order->reason);
}

bool cancel_order_write(const struct state *state, const char *tenant_id, const char *execution_id,
                        const struct cancel_order *order, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    json_auto_t *doc = doc_new("cancel");
    put_text(doc, "tenant_id", tenant_id);
    put_text(doc, "execution_id", execution_id);
    put_time(doc, "time", order->time_ms);
    cancel_order_put(doc, order);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);

    const char *staged = pool_printf(&pool, CANCELS_DIR "/.%s", ulid.text);
    AUTO_FD int fd = state_open_file(state, staged, O_WRONLY | O_EXCL);
    if (fd >= 0 && fd_write_all(fd, line.data, line.len) && fsync(fd) == 0 &&
        renameat(state->fd, staged, state->fd, name_of(&pool, tenant_id, execution_id)) == 0)
        return true;
    error_set_errno(err, REASON_STATE, "cannot write to %s/" CANCELS_DIR, state->path);
    (void)unlinkat(state->fd, staged, 0);
    return false;
}

static bool read_order(struct pool *pool, const struct state *state, const char *name,
                       int64_t since_ms, struct cancel_order *out, struct error *err)
{
    AUTO_FD int fd = state_open_to_read(state, name);
    AUTO_BUF struct buf text = {0};
    if (fd < 0 && errno == ENOENT)
        return true;
    if (fd < 0 || !fd_read_all(fd, 64 * KIB, &text))
        return fail_errno(err, REASON_STATE, "cannot read %s/%s", state->path, name);
    const json_t *doc = doc_keep(pool, doc_parse(buf_bytes(&text), 1, &(struct error){0}));
    const int64_t time_ms = record_time(doc, "time");
    if (!doc_is(doc, "cancel") || !time_ms)
        return fail(err, REASON_STATE, "%s/%s is damaged; delete it, and cancel again if need be",
                    state->path, name);
    if (since_ms < time_ms)
        *out = (struct cancel_order){time_ms, doc_text(doc, "user"), doc_text(doc, "sudo_user"),
                                     doc_text(doc, "reason")};
    return true;
}

bool cancel_order_find(struct pool *pool, const struct state *state, const char *tenant_id,
                       const char *execution_id, int64_t since_ms, struct cancel_order *out,
                       struct error *err)
{
    *out = (struct cancel_order){0};
    return read_order(pool, state, name_of(pool, tenant_id, execution_id), since_ms, out, err) &&
           (out->time_ms ||
            read_order(pool, state, name_of(pool, tenant_id, NULL), since_ms, out, err));
}

int64_t cancel_orders_changed_ms(const struct state *state)
{
    struct stat info;
    return fstatat(state->fd, CANCELS_DIR, &info, 0) == 0 ? timespec_ms(info.st_mtim) : 0;
}

/* The lock goes when the descriptor is closed, and by then the record is marked. */
bool cancel_is_first(int fd)
{
    const struct flock byte = {.l_type = F_WRLCK, .l_len = 1};
    return (fcntl(fd, F_OFD_SETLK, &byte) == 0 || errno != EAGAIN) && !cancel_is_marked(fd);
}
