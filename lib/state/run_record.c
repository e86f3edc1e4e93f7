#include "state/run_record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/crypto/sha256.h"
#include "core/os/fd.h"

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

/* Only the directory is resolved, as it is for the policy's relative paths. A link to the file may
 * be meant to change. */
static void put_policy_path(json_t *step, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    const char *dir = path ? path_resolve(&pool, path_dirname(&pool, path)) : NULL;
    if (dir)
        put_text(step, "policy_path", path_join(&pool, dir, path_basename(path)));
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
    put_text(step, "risk", claim->risk);
    put_time(step, "expires_at", claim->expires_at_ms);
    put_text(step, "tool", claim->tool);
    put_integer(step, "pid", getpid());
    put_policy_path(step, claim->policy_path);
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
    return append_step(record, step) ||
           fail_errno(err, REASON_STATE, "cannot record the pod in %s", record->state->path);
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
