/* What became of one thing, as a document and as a line. */
#include "core/base/clock.h"
#include "ops/reap/reap.h"

static const char *const outcome_names[] = {
    [OUTCOME_GONE] = "gone",   [OUTCOME_STOPPED] = "stopped", [OUTCOME_DUE] = "due",
    [OUTCOME_ASKED] = "asked", [OUTCOME_FAILED] = "failed",
};

static const char *const reason_names[] = {
    [DUE_ORPHANED] = "orphaned",   [DUE_EXPIRED] = "expired",   [DUE_UNUSED] = "unused",
    [DUE_CANCELLED] = "cancelled", [DUE_UNWANTED] = "unwanted",
};

bool outcome_is_trouble(enum reap_outcome outcome)
{
    return outcome == OUTCOME_ASKED || outcome == OUTCOME_FAILED;
}

json_t *reaped_document(const struct reaped *reaped)
{
    json_t *doc = doc_new("reaped");
    put_text(doc, "thing", reaped->thing);
    put_text(doc, "name", reaped->name);
    put_text(doc, "outcome", outcome_names[reaped->outcome]);
    put_text(doc, "reason", reason_names[reaped->reason]);
    put_text(doc, "message", reaped->message);
    put_text(doc, "execution_id", reaped->execution_id);
    put_text(doc, "tenant_id", reaped->tenant_id);
    put_text(doc, "uid", reaped->uid);
    put_time(doc, "time", unix_ms());
    return doc;
}

void reaped_add_text(struct buf *out, const struct reaped *reaped)
{
    buf_printf(out, "%s: %s %s", outcome_names[reaped->outcome], reaped->thing, reaped->name);
    if (reaped->execution_id)
        buf_printf(out, " of %s", reaped->execution_id);
    if (reaped->reason)
        buf_printf(out, " (%s)", reason_names[reaped->reason]);
    if (reaped->message)
        buf_printf(out, ": %s", reaped->message);
}
