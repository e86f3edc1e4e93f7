#include "run/network/egress_log.h"

#include <string.h>

#include "core/base/text.h"
#include "core/secret/redact.h"
#include "run/job/network_denial.h"

/* The bound is for allowed and denied requests each, so that a flood of one cannot hide the other.
 * Of the rest, the allowed ones still reach the audit log, and the denied are only counted. */
enum { EGRESS_KEPT_MAX = 1000, EGRESS_AUDITED_MAX = 100000, EGRESS_DENIALS_MAX = 20 };

/* A program that was given a real value can put it in a host or a path. */
static const char *masked(struct pool *pool, const struct job *job, const char *text)
{
    AUTO_BUF struct buf out = {0};
    (void)redact(&job->resources.secrets, bytes_of(text), &out);
    return *text ? pool_strdup(pool, buf_text(&out)) : NULL;
}

/* The credential whose placeholder went out as it is, or NULL. */
static const struct credential *unswapped_in(const struct job *job,
                                             const struct egress_event *event)
{
    const struct capability *owner =
        *event->unswapped ? policy_capability(job->policy, event->unswapped) : NULL;
    return owner && owner->http.credential ? policy_credential(job->policy, owner->http.credential)
                                           : NULL;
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
    if (event->tokens)
        put_integer(entry, "tokens", event->tokens);
    if (*event->detail)
        put_text(entry, "detail", masked(&pool, job, event->detail));
    if (*event->data_loss)
        put_text(entry, "data_loss", event->data_loss);
    const struct credential *unswapped = unswapped_in(job, event);
    if (unswapped)
        put_text(entry, "placeholder", unswapped->env);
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

static void note(const struct job *job, const struct egress_event *event, const char *rule,
                 const char *field, const char *text)
{
    AUTO_POOL struct pool pool = {0};
    const char *detail = masked(&pool, job, text);
    add_denial(job, detail, field);
    network_denial_report(
        job, &(struct network_denial){rule, masked(&pool, job, event->host), field, detail});
}

static void note_denials(const struct job *job, const struct egress_event *event)
{
    AUTO_POOL struct pool pool = {0};
    if (!event->is_allowed && *event->detail)
        note(job, event, event->rule, event->field, event->detail);
    if (event->has_masked_head)
        note(job, event, "placeholder", "credentials",
             pool_printf(
                 &pool,
                 "a credential of this run was masked in the headers of the response to %s %s%s",
                 event->method, event->host, event->path));
    const struct credential *unswapped = unswapped_in(job, event);
    if (unswapped && is_same_text(unswapped->header, USUAL_PLACES))
        note(
            job, event, "placeholder", "credentials",
            pool_printf(&pool,
                        "%s got the placeholder of %s, since the value goes only to its own hosts, "
                        "and only in a header or a parameter that is named for a key or a token",
                        event->host, unswapped->env));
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
        log->failed += event->is_allowed && (event->status >= 400 || *event->detail);
        const bool is_kept = ++*seen <= EGRESS_KEPT_MAX;
        log->tokens = MIN(log->tokens + event->tokens, DOC_INTEGER_MAX);
        log->estimated_tokens = MIN(log->estimated_tokens + event->estimated_tokens, log->tokens);
        note_denials(job, event);
        if (!is_kept && !event->is_allowed)
            continue;
        if (!log->entries)
            log->entries = doc_keep(job->pool, json_array());
        json_auto_t *entry = entry_of(job, event);
        if (is_kept)
            json_array_append(log->entries, entry);
        records[kept] = doc_keep(&pool, result_record_head(job->result, "egress"));
        put_time(records[kept], "began_at", event->began_at_ms);
        put(records[kept++], "request", json_incref(entry));
    }
    return (kept == 0 || job_audit(job, records, kept, err)) &&
           (log->allowed <= EGRESS_AUDITED_MAX ||
            fail(err, REASON_STATE, "it made more than the %d requests that a run may record",
                 EGRESS_AUDITED_MAX));
}
