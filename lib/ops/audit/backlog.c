#include "ops/audit/backlog.h"

#include "state/audit_reader.h"

struct backlog backlog_new(struct pool *pool)
{
    return (struct backlog){doc_keep(pool, json_object())};
}

enum backlog_news backlog_follow(struct backlog *backlog, json_t *record, int64_t *waited_ms)
{
    const char *digest = doc_text(record, "contract_digest");
    if (!digest || !record_says(record, "event", "cleanup"))
        return BACKLOG_NO_NEWS;
    const json_t *first = json_object_get(backlog->records, digest);
    if (record_says(record, "cleanup", "complete")) {
        *waited_ms = first ? MAX(record_time(record) - record_time(first), 0) : 0;
        json_object_del(backlog->records, digest);
        return BACKLOG_COMPLETE;
    }
    if (!first && json_object_size(backlog->records) == BACKLOG_MAX)
        return BACKLOG_FULL;
    if (!first)
        put(backlog->records, digest, json_incref(record));
    return BACKLOG_NO_NEWS;
}
