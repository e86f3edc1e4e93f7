#include "state/run_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "state/audit_reader.h"

#define RECORD_BYTES_MAX (16 * MIB)

static void take_claim(struct run_entry *run, const json_t *step)
{
    if (!doc_text(step, "tenant_id") || !record_time(step, "expires_at"))
        return;
    run->execution_id = doc_text(step, "execution_id");
    run->tenant_id = doc_text(step, "tenant_id");
    run->subject = doc_text(step, "subject");
    run->trace_id = doc_text(step, "trace_id");
    run->risk = doc_text(step, "risk");
    run->tool = doc_text(step, "tool");
    run->policy_path = doc_text(step, "policy_path");
    run->pid = json_integer_value(json_object_get(step, "pid"));
    run->expires_at_ms = record_time(step, "expires_at");
    run->claimed_at_ms = record_time(step, "time");
    run->is_warm = json_is_true(json_object_get(step, "spare"));
}

/* An object is listed before it is made, and again once it has a uid. */
static void take_resource(struct pool *pool, struct run_entry *run, const json_t *listed)
{
    const struct run_resource resource = {doc_text(listed, "kind"), doc_text(listed, "path"),
                                          doc_text(listed, "uid")};
    if (!resource.kind || !resource.path)
        return;
    struct run_resource *known = run->resources.items;
    for (size_t i = 0; resource.uid && i < run->resources.count; i++) {
        if (strcmp(known[i].path, resource.path) == 0) {
            known[i] = resource;
            return;
        }
    }
    POOL_PUSH(pool, &run->resources, resource);
}

static void take_step(struct pool *pool, struct run_entry *run, const json_t *step)
{
    const bool is_claim = record_says(step, "state", "claimed");
    const bool is_active = record_says(step, "state", "active");
    if (is_claim && !run->execution_id)
        take_claim(run, step);
    if (!doc_text(step, "state") || !run->execution_id)
        return;
    if (run->is_warm && (is_claim || is_active))
        run->state = "created";
    else if (!run->end || !is_active)
        run->state = doc_text(step, "state");
    if (!run->active_at_ms && is_active)
        run->active_at_ms = record_time(step, "time");

    const json_t *resources = json_object_get(step, "resources");
    for (size_t i = 0; i < json_array_size(resources); i++)
        take_resource(pool, run, json_array_get(resources, i));
    json_t *lease = json_object_get(step, "lease");
    if (doc_text(lease, "lease_id"))
        put(run->leases, doc_text(lease, "lease_id"), json_incref(lease));
    run->issuing_since_ms = lease ? record_time(step, "time") : 0;
    if (doc_text(step, "revoked"))
        json_object_del(run->leases, doc_text(step, "revoked"));
    if (doc_is(json_object_get(step, "end"), "record")) {
        run->end = json_object_get(step, "end");
        run->end_offset = json_integer_value(json_object_get(step, "offset"));
    }
}

/* Steps are told apart by how they begin, since one that was torn lacks its newline. */
static void take_steps(struct pool *pool, struct run_entry *run, struct bytes text)
{
    static const char opening[] = "{\"kind\":\"run\"";
    while (text.len > 0) {
        const char *next = memmem(text.data + 1, text.len - 1, opening, strlen(opening));
        const size_t len = next ? (size_t)(next - text.data) : text.len;
        struct error torn;
        take_step(pool, run, doc_keep(pool, doc_parse((struct bytes){text.data, len}, 1, &torn)));
        text = (struct bytes){next, text.len - len};
    }
}

bool run_entry_read(struct pool *pool, struct run_entry *run)
{
    const int fd = run->record.fd;
    /* The lock first: what is read after a runner's death is all that it will ever say. */
    const bool is_live = flock(fd, LOCK_SH | LOCK_NB) != 0;
    AUTO_BUF struct buf text = {0};
    if ((is_live && errno != EWOULDBLOCK) || lseek(fd, 0, SEEK_SET) != 0 ||
        !fd_read_all(fd, RECORD_BYTES_MAX, &text))
        return false;
    *run = (struct run_entry){run->key,
                              is_live,
                              cancel_is_marked(fd),
                              pool_printf(pool, "sha256:%s", run->key + RUN_KEY_DIGEST_AT),
                              run->record,
                              .leases = doc_keep(pool, json_object())};
    take_steps(pool, run, buf_bytes(&text));
    return true;
}

bool run_entry_find(struct pool *pool, const struct state *state, const char *dir, const char *key,
                    struct run_entry *out)
{
    *out = (struct run_entry){pool_strdup(pool, key), .record = run_record_named(state, key)};
    out->record.fd = state_open_to_read(state, path_join(pool, dir, key));
    const bool ok = out->record.fd >= 0 && run_entry_read(pool, out);
    fd_close(&out->record.fd);
    return ok;
}

static int compare_ages(const void *left, const void *right)
{
    const struct run_entry *one = left;
    const struct run_entry *other = right;
    return (one->claimed_at_ms > other->claimed_at_ms) -
           (one->claimed_at_ms < other->claimed_at_ms);
}

bool run_list(struct pool *pool, const struct state *state, struct run_entries *out,
              struct error *err)
{
    *out = (struct run_entries){0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, "runs");
    for (const char *key; dir && (key = dir_next(dir));) {
        struct run_entry run;
        /* One that cannot be read is listed as damaged, so that it hides no other. */
        if (is_run_key(key) && (run_entry_find(pool, state, "runs", key, &run) || errno != ENOENT))
            POOL_PUSH(pool, out, run);
    }
    if (errno != 0 && errno != ENOENT)
        return fail_errno(err, REASON_STATE, "cannot list %s/runs", state->path);
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, compare_ages);
    return true;
}
