#include "run/network/egress_log.h"

#include <string.h>

#include "core/secret/redact.h"

/* A program that was given a real value can put it in a host or a path. */
static const char *masked(struct pool *pool, const struct job *job, const char *text)
{
    AUTO_BUF struct buf out = {0};
    (void)redact(&job->resources.secrets, bytes_of(text), &out);
    return *text ? pool_strdup(pool, buf_text(&out)) : NULL;
}

static json_t *entry_of(const struct job *job, const struct egress_event *event)
{
    AUTO_POOL struct pool pool = {0};
    json_t *entry = json_object();
    put_text(entry, "host", masked(&pool, job, event->host));
    put_text(entry, "address", *event->address ? event->address : NULL);
    put_text(entry, "method", masked(&pool, job, event->method));
    put_text(entry, "path", masked(&pool, job, event->path));
    put_text(entry, "decision", event->is_allowed ? "allow" : "deny");
    put_text(entry, "rule", event->rule);
    put_measure(entry, "status", event->status ? event->status : UNMEASURED);
    put_integer(entry, "bytes", event->bytes);
    if (*event->detail)
        put_text(entry, "detail", masked(&pool, job, event->detail));
    if (*event->data_loss)
        put_text(entry, "data_loss", event->data_loss);
    return entry;
}

static void add_denial(const struct job *job, const char *detail, const char *field)
{
    struct denials *denials = &job->result->denials;
    for (size_t i = 0; i < denials->count; i++)
        if (strcmp(denials->items[i].detail, detail) == 0)
            return;
    if (denials->count < EGRESS_DENIALS_MAX)
        POOL_PUSH(job->pool, denials,
                  (struct denial){"egress", pool_strdup(job->pool, detail),
                                  pool_strdup(job->pool, *field ? field : "capabilities")});
}

bool egress_log_add(const struct job *job, const struct egress_event events[], size_t count,
                    struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct egress_log *log = &job->result->egress;
    json_t **records = pool_alloc(&pool, count, sizeof(json_t *));
    size_t kept = 0;
    for (const struct egress_event *event = events; event < events + count; event++) {
        int64_t *seen = event->is_allowed ? &log->allowed : &log->denied;
        const bool is_kept = ++*seen <= EGRESS_KEPT_MAX;
        if (!is_kept && !event->is_allowed)
            continue;
        if (!log->entries)
            log->entries = doc_keep(job->pool, json_array());
        json_auto_t *entry = entry_of(job, event);
        if (is_kept)
            json_array_append(log->entries, entry);
        if (!event->is_allowed && *event->detail)
            add_denial(job, doc_text(entry, "detail"), event->field);
        if (event->has_masked_head)
            add_denial(job,
                       masked(&pool, job,
                              pool_printf(&pool,
                                          "a credential of this run was masked in the headers of "
                                          "the response to %s %s%s",
                                          event->method, event->host, event->path)),
                       "credentials");
        records[kept] = doc_keep(&pool, result_record_head(job->result, "egress"));
        put(records[kept++], "request", json_incref(entry));
    }
    return (kept == 0 || job_audit(job, records, kept, err)) &&
           (log->allowed <= EGRESS_AUDITED_MAX ||
            fail(err, REASON_STATE, "it made more than the %d requests that a run may record",
                 EGRESS_AUDITED_MAX));
}
