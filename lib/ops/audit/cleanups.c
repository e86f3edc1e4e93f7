#include "ops/audit/cleanups.h"

#include "state/audit_reader.h"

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
