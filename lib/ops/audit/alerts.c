#include "ops/audit/alerts.h"

#include <inttypes.h>

#include "state/audit_reader.h"

/* Two rounds of an sbx-reap that runs every five minutes. */
enum { CLEANUP_GRACE_MS = 10 * 60 * 1000 };
enum { PENDING_MAX = 2048 };

enum cleanup_change cleanups_track(json_t *pending, json_t *record, int64_t *waited_ms)
{
    const char *digest = doc_text(record, "contract_digest");
    if (!digest || !record_says(record, "event", "cleanup"))
        return CLEANUP_UNCHANGED;
    const json_t *first = json_object_get(pending, digest);
    if (record_says(record, "cleanup", "complete")) {
        *waited_ms = first ? MAX(record_time(record, "time") - record_time(first, "time"), 0) : 0;
        json_object_del(pending, digest);
        return CLEANUP_COMPLETED;
    }
    if (!first && json_object_size(pending) == PENDING_MAX)
        return CLEANUP_TOO_MANY;
    if (!first)
        put(pending, digest, json_incref(record));
    return CLEANUP_UNCHANGED;
}

static void raise_alert(json_t *alerts, const json_t *record, const char *name, const char *message)
{
    static const char *const copied[] = {"time", "execution_id", "tenant_id", "contract_digest"};
    json_t *alert = doc_new("alert");
    put_text(alert, "alert", name);
    put_text(alert, "message", message);
    for (size_t i = 0; i < LEN(copied); i++)
        put_text(alert, copied[i], doc_text(record, copied[i]));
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

json_t *alerts_of_record(json_t *pending, json_t *record)
{
    json_t *alerts = json_array();
    AUTO_POOL struct pool pool = {0};
    int64_t waited_ms;
    if (record_says(record, "status", "rejected"))
        check_refusal(record, alerts);
    else if (record_says(record, "event", "end"))
        check_end(&pool, record, alerts);
    else if (record_says(record, "event", "scan"))
        check_scan(&pool, record, alerts);
    else if (record_says(record, "event", "egress"))
        check_request(&pool, record, alerts);
    else if (record_says(record, "event", "output") && record_number(record, "masked") > 0)
        raise_alert(alerts, record, "secret_in_output", "a secret was masked in retained output");
    else if (cleanups_track(pending, record, &waited_ms) == CLEANUP_TOO_MANY)
        raise_alert(alerts, record, "cleanup_pending", "too many clean-ups are pending to follow");
    return alerts;
}

json_t *alerts_overdue(json_t *pending, int64_t now_ms)
{
    json_t *alerts = json_array();
    const char *digest;
    json_t *record;
    json_object_foreach (pending, digest, record)
        if (now_ms - record_time(record, "time") >= CLEANUP_GRACE_MS &&
            !json_object_get(record, "alerted")) {
            raise_alert(alerts, record, "cleanup_pending", text_or_dash(record, "message"));
            put(record, "alerted", json_true());
        }
    return alerts;
}
