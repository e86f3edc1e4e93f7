#include "run/lifecycle/retention.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/secret/table.h"
#include "state/audit.h"
#include "state/run_record.h"

/* The run's own credentials were masked on the way here. Returns how many more were found. */
static int64_t put_redacted(json_t *doc, const char *key, struct bytes output,
                            const struct secret_table *table)
{
    AUTO_BUF struct buf masked = {0};
    buf_add(&masked, output.data ? output.data : "", output.len);
    const int64_t count = secret_mask_all(table, output, masked.data);
    put(doc, key, text_value(buf_bytes(&masked)));
    return count;
}

bool retention_keep(const struct state *state, const struct policy *policy,
                    const struct result *result, struct error *err)
{
    if (!policy->retain_output_ms || result->standard_output.len + result->standard_error.len == 0)
        return true;
    AUTO_POOL struct pool pool = {0};
    const int64_t expires_ms = unix_ms() + policy->retain_output_ms;
    json_auto_t *doc = doc_new("output");
    put_text(doc, "execution_id", result->identity.execution_id);
    put_text(doc, "tenant_id", result->identity.tenant_id);
    put_text(doc, "contract_digest", result->contract_digest);
    put_time(doc, "expires_at", expires_ms);
    int64_t masked = put_redacted(doc, "stdout", result->standard_output, &policy->data_loss.table);
    masked += put_redacted(doc, "stderr", result->standard_error, &policy->data_loss.table);
    put(doc, "truncated", json_boolean(result->is_truncated));
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);

    /* The expiry is in the name, so that sbx-reap need not read the file, nor trust its content. */
    const struct run_key key =
        run_key_of(result->identity.tenant_id, result->contract_digest + strlen(DIGEST_PREFIX));
    const char *name = pool_printf(&pool, "output/%" PRId64 "-%s.json", expires_ms, key.text);
    json_auto_t *record = result_record_head(result, "output");
    put_text(record, "path", name);
    put_text(record, "sha256", sha256_of(buf_bytes(&text)).hex);
    put_time(record, "expires_at", expires_ms);
    put_integer(record, "masked", masked);
    AUTO_FD int fd = state_open_file(state, name, O_WRONLY | O_EXCL);
    if (fd < 0 || !fd_write_all(fd, text.data, text.len))
        error_set_errno(err, REASON_STATE, "cannot write %s/%s", state->path, name);
    else if (audit_append(state, &record, 1, AUDIT_SYNCED, err))
        return true;
    (void)unlinkat(state->fd, name, 0);
    return fail_in(err, "the output is not retained");
}
