#include "contract/artifact_list.h"

static const char *const status_words[] = {"exported", "quarantined", "refused"};

void artifact_list_put(json_t *doc, const struct artifact_list *list)
{
    json_t *entries = put_array(doc, "artifacts");
    for (size_t i = 0; i < list->count; i++) {
        const struct artifact *artifact = &list->items[i];
        json_t *entry = append_object(entries);
        put_text(entry, "path", artifact->path);
        put_integer(entry, "size", artifact->size);
        put_text(entry, "sha256", artifact->sha256);
        put_text(entry, "media_type", artifact->media_type);
        put_text(entry, "status", status_words[artifact->status]);
        put_text(entry, "reason", artifact->reason);
        put_text(entry, "location", artifact->location);
    }
}

void artifact_list_put_counts(json_t *record, const struct artifact_list *list)
{
    int64_t counts[LEN(status_words)] = {0};
    for (size_t i = 0; i < list->count; i++)
        counts[list->items[i].status]++;
    json_t *totals = list->count > 0 ? put_object(record, "artifacts") : NULL;
    for (size_t i = 0; totals && i < LEN(status_words); i++)
        put_integer(totals, status_words[i], counts[i]);
}
