#include "ops/audit/alerts.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "state/audit_reader.h"

/* Two rounds of an sbx-reap that runs every five minutes. */
enum { CLEANUP_GRACE_MS = 10 * 60 * 1000 };
/* More than the retries of a client that was denied once. */
enum { DENIALS_ALERTED_AT = 10 };

static void raise_alert(json_t *alerts, const json_t *record, const char *name, const char *message)
{
    static const char *const copied[] = {"time", "execution_id", "tenant_id", "contract_digest"};
    static const char *const copied_if_set[] = {"subject", "trace_id", "traceparent"};
    json_t *alert = doc_new("alert");
    put_text(alert, "alert", name);
    put_text(alert, "message", message);
    for (size_t i = 0; i < LEN(copied); i++)
        put_text(alert, copied[i], doc_text(record, copied[i]));
    for (size_t i = 0; i < LEN(copied_if_set); i++)
        if (doc_text(record, copied_if_set[i]))
            put_text(alert, copied_if_set[i], doc_text(record, copied_if_set[i]));
    put_integer(alert, "seq", record_number(record, "seq"));
    json_array_append_new(alerts, alert);
}

static const char *text_or_dash(const json_t *object, const char *key)
{
    return doc_text(object, key) ? doc_text(object, key) : "-";
}

/* An approver's no is the gate at work; a runner's means that someone tried to pass it. */
static void check_refusal(const json_t *record, json_t *alerts)
{
    static const struct pair by_reason[] = {
        {"digest", "tampered"},
        {"signature", "tampered"},
        {"replayed", "replayed"},
        {"approval", "unapproved"},
    };
    if (record_says(record, "tool", "sbx-approve") && record_says(record, "reason", "approval"))
        return;
    for (size_t i = 0; i < LEN(by_reason); i++)
        if (record_says(record, "reason", by_reason[i].name))
            raise_alert(alerts, record, by_reason[i].value, doc_text(record, "message"));
}

static void check_end(struct pool *pool, const json_t *record, json_t *alerts)
{
    const char *pids = record_says(record, "reason", "pids") ? doc_text(record, "message") : NULL;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(record, "denials"), i, item)
        if (record_says(item, "limit", "pids"))
            pids = doc_text(item, "detail");
    if (pids)
        raise_alert(alerts, record, "pid_limit", pids);
    const int64_t held = record_number(json_object_get(record, "artifacts"), "quarantined");
    if (held > 0)
        raise_alert(
            alerts, record, "quarantined",
            pool_printf(pool, "%" PRId64 " of the run's artifacts went into quarantine", held));
    if (json_is_true(json_object_get(record, "credential_in_output")))
        raise_alert(alerts, record, "secret_in_output", "one of the run's credentials was masked");
    json_array_foreach (json_object_get(record, "data_loss"), i, item)
        raise_alert(alerts, record, "secret_in_output",
                    pool_printf(pool, "%s held %s (%s)", text_or_dash(item, "stream"),
                                text_or_dash(item, "first_kind"), text_or_dash(item, "action")));
}

static void check_request(struct pool *pool, const json_t *record, json_t *alerts)
{
    const json_t *request = json_object_get(record, "request");
    const char *host = text_or_dash(request, "host");
    if (record_says(request, "decision", "deny"))
        raise_alert(alerts, record, "egress_denied",
                    pool_printf(pool, "%s %s was denied by the rule %s",
                                text_or_dash(request, "method"), host,
                                text_or_dash(request, "rule")));
    if (doc_text(request, "data_loss"))
        raise_alert(
            alerts, record, "secret_in_request",
            pool_printf(pool, "a request to %s held %s", host, doc_text(request, "data_loss")));
}

static void check_scan(struct pool *pool, const json_t *record, json_t *alerts)
{
    const json_t *scan = json_object_get(record, "scan");
    const char *what = text_or_dash(scan, "of");
    if (record_says(scan, "outcome", "found"))
        raise_alert(alerts, record, "scanner_found",
                    pool_printf(pool, "the scanner found something among the %s", what));
    if (record_says(scan, "outcome", "failed"))
        raise_alert(alerts, record, "scanner_failed",
                    pool_printf(pool, "the scanner failed, so the %s were held", what));
}

/* As opposed to a request that only ran into a budget, or into a host's methods or paths. */
static bool reaches_beyond_grants(const json_t *request)
{
    static const char *const rules[] = {"hosts",      "host_mismatch", "metadata",  "allow_private",
                                        "credential", "data_loss",     "reflection"};
    const char *rule = text_or_dash(request, "rule");
    return doc_text(request, "placeholder") ||
           (record_says(request, "decision", "deny") &&
            (name_index(rules, LEN(rules), rule) >= 0 || starts_with(rule, "deny:")));
}

static void check_persistence(struct pool *pool, json_t *denials, const json_t *record,
                              json_t *alerts)
{
    const json_t *request = json_object_get(record, "request");
    if (record_ends_run(record))
        history_forget(denials, record);
    if (!record_says(record, "event", "egress") || !reaches_beyond_grants(request))
        return;
    const json_int_t before = json_integer_value(history_get(denials, record));
    if (before >= DENIALS_ALERTED_AT)
        return;
    history_set(denials, record, json_integer(before + 1));
    if (before + 1 == DENIALS_ALERTED_AT)
        raise_alert(alerts, record, "repeated_denials",
                    pool_printf(pool,
                                "the run has tried %d times for hosts or secrets that it was not "
                                "given, last at %s (%s)",
                                DENIALS_ALERTED_AT, text_or_dash(request, "host"),
                                doc_text(request, "placeholder") ?: text_or_dash(request, "rule")));
}

/* What the record shows the run to have done, or NULL for a part of its teardown. That cuts off and
 * reports the requests and name lookups that were open, each with a `detail`. */
static const char *activity_in(struct pool *pool, const json_t *record, const char *cancelled_at)
{
    const json_t *request = json_object_get(record, "request");
    if (record_says(record, "event", "egress") &&
        (!doc_text(request, "detail") ||
         strcmp(doc_text(record, "began_at") ?: "", cancelled_at) > 0))
        return pool_printf(pool, "made a request to %s", text_or_dash(request, "host"));
    if (record_says(record, "event", "start"))
        return "was started";
    if (record_says(record, "event", "issue"))
        return "was issued a credential";
    if (record_says(record, "event", "end") && record_says(record, "reason", "exited"))
        return "ran to its end";
    return NULL;
}

static void check_cancelled(struct pool *pool, json_t *cancelled, const json_t *record,
                            json_t *alerts)
{
    const json_t *known = history_get(cancelled, record);
    if (!known && record_says(record, "event", "cancel"))
        history_set(cancelled, record, text_value(bytes_of(text_or_dash(record, "time"))));
    const char *activity =
        json_is_string(known) ? activity_in(pool, record, json_string_value(known)) : NULL;
    if (!activity)
        return;
    raise_alert(alerts, record, "active_after_cancel",
                pool_printf(pool, "the run %s after it was cancelled at %s", activity,
                            json_string_value(known)));
    history_set(cancelled, record, json_true());
}

static void check_cleanup(json_t *pending, json_t *record, json_t *alerts)
{
    if (!doc_text(record, "contract_digest"))
        return;
    if (record_says(record, "cleanup", "complete"))
        history_forget(pending, record);
    else if (history_get(pending, record))
        return;
    else if (json_object_size(pending) < CLEANUPS_PENDING_MAX)
        history_set(pending, record, json_incref(record));
    else
        raise_alert(alerts, record, "cleanup_pending", "too many clean-ups are pending to follow");
}

json_t *alerts_of_record(const struct run_history *history, json_t *record)
{
    json_t *alerts = json_array();
    AUTO_POOL struct pool pool = {0};
    if (record_says(record, "status", "rejected"))
        check_refusal(record, alerts);
    else if (record_says(record, "event", "end"))
        check_end(&pool, record, alerts);
    else if (record_says(record, "event", "policy") && record_says(record, "outcome", "failed"))
        raise_alert(alerts, record, "policy_failed", text_or_dash(record, "message"));
    else if (record_says(record, "event", "scan"))
        check_scan(&pool, record, alerts);
    else if (record_says(record, "event", "egress"))
        check_request(&pool, record, alerts);
    else if (record_says(record, "event", "output") && record_number(record, "masked") > 0)
        raise_alert(alerts, record, "secret_in_output", "a secret was masked in retained output");
    else if (record_says(record, "event", "cleanup"))
        check_cleanup(history->pending, record, alerts);
    check_persistence(&pool, history->denials, record, alerts);
    check_cancelled(&pool, history->cancelled, record, alerts);
    return alerts;
}

json_t *alerts_overdue(const struct run_history *history, int64_t now_ms)
{
    json_t *alerts = json_array();
    const char *digest;
    json_t *record;
    json_object_foreach (history->pending, digest, record)
        if (now_ms - record_time(record, "time") >= CLEANUP_GRACE_MS &&
            !json_object_get(record, "alerted")) {
            raise_alert(alerts, record, "cleanup_pending", text_or_dash(record, "message"));
            put(record, "alerted", json_true());
        }
    return alerts;
}
