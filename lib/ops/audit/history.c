#include "ops/audit/history.h"

#include "state/audit_reader.h"

enum { RUNS_MAX = 2048 };

static json_t *table_in(json_t *all, const char *name)
{
    json_t *table = json_object_get(all, name);
    return json_is_object(table) ? table : put_object(all, name);
}

struct run_history run_history_new(struct pool *pool, json_t *saved)
{
    json_t *all = doc_keep(pool, json_is_object(saved) ? json_incref(saved) : json_object());
    return (struct run_history){all, table_in(all, "pending"), table_in(all, "denials"),
                                table_in(all, "cancelled"), table_in(all, "started")};
}

static const char *key_of(const json_t *record)
{
    return doc_text(record, "contract_digest") ?: doc_text(record, "execution_id") ?: "";
}

json_t *history_get(const json_t *table, const json_t *record)
{
    return json_object_get(table, key_of(record));
}

void history_set(json_t *table, const json_t *record, json_t *value)
{
    put(table, key_of(record), value);
    if (json_object_size(table) > RUNS_MAX)
        json_object_del(table, json_object_iter_key(json_object_iter(table)));
}

void history_forget(json_t *table, const json_t *record)
{
    json_object_del(table, key_of(record));
}

bool record_ends_run(const json_t *record)
{
    return record_says(record, "event", "end") ||
           (record_says(record, "event", "refusal") && !record_says(record, "reason", "replayed"));
}
