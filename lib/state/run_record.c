#include "state/run_record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/crypto/sha256.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "state/audit_reader.h"

#define RECORD_BYTES_MAX (16 * MIB)

static json_t *new_step(const char *name)
{
    json_t *step = doc_new("run");
    put_text(step, "state", name);
    put_time(step, "time", unix_ms());
    return step;
}

/* One line for each state, so that a crash can tear only the last. */
static bool append_step(const struct run_record *record, const json_t *step)
{
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, step);
    return fd_write_all(record->fd, line.data, line.len);
}

static bool cannot_record(const struct state *state, struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot record the run in %s", state->path);
}

struct run_key run_key_of(const char *tenant_id, const char *digest_hex)
{
    struct run_key key;
    (void)snprintf(key.text, sizeof key.text, "%.16s-%.64s", sha256_of(bytes_of(tenant_id)).hex,
                   digest_hex);
    return key;
}

bool is_run_key(const char *name)
{
    return strspn(name, "0123456789abcdef") == RUN_KEY_DIGEST_AT - 1 &&
           name[RUN_KEY_DIGEST_AT - 1] == '-' && is_sha256_hex(name + RUN_KEY_DIGEST_AT);
}

bool run_key_is_tenants(const char *key, const char *tenant_id)
{
    return strcmp(run_key_of(tenant_id, key + RUN_KEY_DIGEST_AT).text, key) == 0;
}

struct run_record run_record_named(const struct state *state, const char *key)
{
    struct run_record record = {state, -1};
    (void)snprintf(record.used_name, sizeof record.used_name, "used/%s", key);
    (void)snprintf(record.live_name, sizeof record.live_name, "runs/%s", key);
    return record;
}

bool run_record_claim(const struct state *state, const struct run_claim *claim,
                      struct run_record *out, struct error *err)
{
    *out = run_record_named(state, run_key_of(claim->tenant_id, claim->digest_hex).text);
    out->fd = state_open_file(state, out->used_name, O_WRONLY | O_APPEND | O_EXCL);
    if (out->fd < 0 && errno == EEXIST)
        return fail(err, REASON_REPLAYED,
                    "this contract has been used; make a new one with sbx-contract --retry");

    json_auto_t *step = new_step("claimed");
    put_text(step, "execution_id", claim->execution_id);
    put_text(step, "tenant_id", claim->tenant_id);
    put_text(step, "subject", claim->subject);
    put_text(step, "trace_id", claim->trace_id);
    if (claim->traceparent)
        put_text(step, "traceparent", claim->traceparent);
    put_text(step, "risk", claim->risk);
    put_time(step, "expires_at", claim->expires_at_ms);
    put_text(step, "tool", claim->tool);
    put_integer(step, "pid", getpid());
    /* Only the directory is resolved, as it is for the policy's relative paths. A link to the file
     * may be meant to change. */
    AUTO_POOL struct pool pool = {0};
    const char *policy = claim->policy_path;
    const char *dir = policy ? path_resolve(&pool, path_dirname(&pool, policy)) : NULL;
    if (dir)
        put_text(step, "policy_path", path_join(&pool, dir, path_basename(policy)));
    if (claim->is_warm)
        put(step, "spare", json_true());
    if (out->fd >= 0 && TEMP_FAILURE_RETRY(flock(out->fd, LOCK_EX)) == 0 &&
        append_step(out, step) && state_link(state, out->used_name, out->live_name))
        return true;

    (void)cannot_record(state, err);
    if (out->fd >= 0) /* nothing ran, so the contract is still good */
        (void)unlinkat(state->fd, out->used_name, 0);
    fd_close(&out->fd);
    return false;
}

static bool add_resources(const struct run_record *record, const struct pairs *resources,
                          const char *uid, struct error *err)
{
    json_auto_t *step = new_step("active");
    json_t *list = put_array(step, "resources");
    for (size_t i = 0; i < resources->count; i++) {
        json_t *resource = append_object(list);
        put_text(resource, "kind", resources->items[i].name);
        put_text(resource, "path", resources->items[i].value);
        if (uid)
            put_text(resource, "uid", uid);
    }
    return append_step(record, step) || cannot_record(record->state, err);
}

bool run_record_activate(const struct run_record *record, const struct pairs *resources,
                         struct error *err)
{
    return add_resources(record, resources, NULL, err);
}

bool run_record_identify(const struct run_record *record, struct pair resource, const char *uid,
                         struct error *err)
{
    return add_resources(record, &(struct pairs){&resource, 1}, uid, err);
}

bool run_record_add_issued(const struct run_record *record, struct error *err)
{
    json_auto_t *step = new_step("active");
    return append_step(record, step) || cannot_record(record->state, err);
}

bool run_record_add_lease(const struct run_record *record, json_t *lease, struct error *err)
{
    json_auto_t *step = new_step("active");
    put(step, "lease", json_incref(lease));
    return (append_step(record, step) && fdatasync(record->fd) == 0) ||
           cannot_record(record->state, err);
}

bool run_record_set_idle(const struct run_record *record, struct error *err)
{
    json_auto_t *step = new_step("idle");
    return append_step(record, step) || cannot_record(record->state, err);
}

bool run_record_set_session(const struct run_record *record, const char *name, struct error *err)
{
    json_auto_t *step = new_step("idle");
    put_text(step, "session", name);
    return append_step(record, step) || cannot_record(record->state, err);
}

bool run_record_set_kept(const struct run_record *record, struct error *err)
{
    json_auto_t *step = new_step("kept");
    return append_step(record, step) || cannot_record(record->state, err);
}

static bool sync_dir(const struct state *state, const char *name)
{
    AUTO_FD int fd = openat(state->fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

bool run_record_sync(const struct run_record *record, struct error *err)
{
    const struct state *state = record->state;
    return (fsync(record->fd) == 0 && sync_dir(state, "used") && sync_dir(state, "runs") &&
            fsync(state->fd) == 0) ||
           cannot_record(state, err);
}

bool run_record_set_end(const struct run_record *record, json_t *end, int64_t offset)
{
    json_auto_t *step = new_step("expired");
    put_integer(step, "offset", offset);
    put(step, "end", json_incref(end));
    return append_step(record, step);
}

void run_record_add_revoked(const struct run_record *record, const json_t *lease)
{
    json_auto_t *step = new_step("expired");
    put_text(step, "revoked", doc_text(lease, "lease_id"));
    (void)append_step(record, step);
}

void run_record_close(struct run_record *record, enum leftovers leftovers)
{
    if (leftovers == NOTHING_LEFT) {
        json_auto_t *step = new_step("destroyed");
        (void)append_step(record, step); /* on a full disk, leaving runs/ says the same */
        (void)unlinkat(record->state->fd, record->live_name, 0);
    }
    fd_close(&record->fd);
}

void run_record_discard(struct run_record *record)
{
    if (record->fd < 0)
        return;
    run_record_close(record, NOTHING_LEFT);
    (void)unlinkat(record->state->fd, record->used_name, 0);
}

static void take_claim(struct run_entry *run, const json_t *step)
{
    if (!doc_text(step, "tenant_id") || !record_time(step, "expires_at"))
        return;
    run->execution_id = doc_text(step, "execution_id");
    run->tenant_id = doc_text(step, "tenant_id");
    run->subject = doc_text(step, "subject");
    run->trace_id = doc_text(step, "trace_id");
    run->traceparent = doc_text(step, "traceparent");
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

    run->session = doc_text(step, "session") ?: run->session;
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
