#include "run/credential/lease.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "core/os/command.h"
#include "core/os/fd.h"
#include "core/secret/redact.h"
#include "state/audit_reader.h"

bool lease_plan(struct pool *pool, const struct credential *credential, const struct identity *who,
                int64_t run_ms, struct lease *out, struct error *err)
{
    struct ulid id;
    struct ulid mark;
    if (!ulid_make(&id, err) || !ulid_make(&mark, err))
        return false;
    json_t *record = doc_keep(pool, json_object());
    put_text(record, "credential", credential->name);
    put_text(record, "lease_id", pool_printf(pool, "lease_%s", id.text));
    put_text(record, "tenant_id", who->tenant_id);
    put_text(record, "subject", who->subject);
    put_text(record, "execution_id", who->execution_id);
    put_time(record, "expires_at", unix_ms() + (credential->ttl_ms ? credential->ttl_ms : run_ms));
    *out = (struct lease){credential, record, pool_printf(pool, "sbx-placeholder-%s", mark.text)};
    return true;
}

static struct pairs environment_of(struct pool *pool, const json_t *record)
{
    const int64_t left_ms = MAX(record_time(record, "expires_at") - unix_ms(), 0);
    const char *subject = doc_text(record, "subject");
    struct pairs env = {0};
    pairs_set(pool, &env, "SBX_CREDENTIAL", doc_text(record, "credential"));
    pairs_set(pool, &env, "SBX_LEASE_ID", doc_text(record, "lease_id"));
    pairs_set(pool, &env, "SBX_TENANT_ID", doc_text(record, "tenant_id"));
    pairs_set(pool, &env, "SBX_SUBJECT", subject ? subject : "");
    pairs_set(pool, &env, "SBX_EXECUTION_ID", doc_text(record, "execution_id"));
    pairs_set(pool, &env, "SBX_EXPIRES_AT", doc_text(record, "expires_at"));
    pairs_set(pool, &env, "SBX_TTL_SECONDS", pool_printf(pool, "%" PRId64, (left_ms + 999) / 1000));
    return env;
}

static bool issue(struct pool *pool, struct lease *lease, int64_t deadline_ms, struct buf *value,
                  struct error *err)
{
    const struct credential *credential = lease->credential;
    const struct command command = {credential->issue, environment_of(pool, lease->record),
                                    .deadline_ms =
                                        MIN(deadline_ms, steady_ms() + credential->timeout_ms),
                                    .is_cancellable = true, .failure = REASON_CREDENTIAL};
    lease->needs_revoking = credential->revoke.count > 0; /* a failure may come after the token */
    return command_run(&command, value, err) || fail_in(err, "issue");
}

/* A message may reach a model, so it names the policy's field and not the host's file. */
static bool read_file(const char *path, struct buf *value, struct error *err)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || !fd_read_all(fd, COMMAND_BYTES_MAX, value))
        return fail_errno(err, REASON_CREDENTIAL, "from_file: cannot be read");
    if (!is_utf8_text(buf_bytes(value)))
        return fail(err, REASON_CREDENTIAL, "from_file: " NOT_UTF8_TEXT);
    buf_drop_front(value, value->len - utf8_without_bom(buf_bytes(value)).len);
    return true;
}

static bool fetch(struct pool *pool, struct lease *lease, int64_t deadline_ms, struct buf *value,
                  struct error *err)
{
    const struct credential *credential = lease->credential;
    if (credential->issue.count > 0)
        return issue(pool, lease, deadline_ms, value, err);
    if (credential->from_file)
        return read_file(credential->from_file, value, err);
    const char *text = getenv(credential->from_env);
    if (!text)
        return fail(err, REASON_CREDENTIAL, "from_env: %s is not set for the runner",
                    credential->from_env);
    buf_add_text(value, text);
    return true;
}

/* A line break would let the value add a header. */
static bool check_value(const struct credential *credential, struct buf *value, struct error *err)
{
    while (value->len > 0 && strchr("\r\n", value->data[value->len - 1]))
        buf_resize(value, value->len - 1);
    if (value->len == 0 || value->len > COMMAND_BYTES_MAX)
        return fail(err, REASON_CREDENTIAL, "the value must have 1 to %d bytes", COMMAND_BYTES_MAX);
    for (size_t i = 0; i < value->len; i++) {
        unsigned char byte = (unsigned char)value->data[i];
        if (byte == 0 || (credential->delivery == DELIVERY_PROXY && (byte < ' ' || byte > '~')))
            return fail(err, REASON_CREDENTIAL, "the value must be one line of printable ASCII");
    }
    return redact_is_long_enough(buf_text(value)) ||
           fail(err, REASON_CREDENTIAL,
                "the value is too short to be masked without altering other text" FIX_MARK
                "give it at least %d characters, or if it is no secret, pass it with --env",
                SECRET_LEN_MIN);
}

static void wipe(void *buf)
{
    struct buf *value = buf;
    if (value->data)
        explicit_bzero(value->data, value->capacity);
    buf_free(value);
}

bool lease_obtain(struct pool *pool, struct lease *lease, int64_t deadline_ms, struct error *err)
{
    struct buf *value = pool_adopt(pool, pool_alloc(pool, 1, sizeof *value), wipe);
    if (!fetch(pool, lease, deadline_ms, value, err) || !check_value(lease->credential, value, err))
        return fail_in(err, "credentials.%s", lease->credential->name);
    lease->value = buf_text(value);
    return true;
}

bool lease_end(struct lease *lease, struct error *err)
{
    if (!lease->needs_revoking)
        return true;
    AUTO_POOL struct pool pool = {0};
    const struct credential *credential = lease->credential;
    const struct command command = {credential->revoke, environment_of(&pool, lease->record),
                                    bytes_of(lease->value ? lease->value : ""),
                                    steady_ms() + credential->timeout_ms,
                                    .failure = REASON_CREDENTIAL};
    lease->needs_revoking = !command_run(&command, NULL, err);
    return !lease->needs_revoking || fail_in(err, "credentials.%s: revoke", credential->name);
}

const struct credential *lease_revocable(const struct policy *policy, const json_t *record)
{
    const char *name = doc_text(record, "credential");
    const struct credential *credential = name ? policy_credential(policy, name) : NULL;
    return credential && credential->revoke.count > 0 ? credential : NULL;
}

bool lease_revoke_recorded(const struct policy *policy, json_t *record, struct error *err)
{
    const char *name = doc_text(record, "credential");
    if (!name || !doc_text(record, "lease_id") || !doc_text(record, "tenant_id") ||
        !doc_text(record, "execution_id") || !record_time(record, "expires_at"))
        return fail(err, REASON_STATE, "the record of a lease is not whole");
    const struct credential *credential = lease_revocable(policy, record);
    if (!credential)
        return fail(err, REASON_CREDENTIAL, "credentials.%.128s: the policy has no revoke command",
                    name);
    return lease_end(&(struct lease){credential, record, .needs_revoking = true}, err);
}
