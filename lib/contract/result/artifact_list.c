#include "contract/result/artifact_list.h"

#include "core/base/text.h"

static const char *const status_words[ARTIFACT_STATUS_COUNT] = {"exported", "quarantined",
                                                                "refused"};

enum artifact_status artifact_status(const struct artifact *artifact)
{
    if (artifact->fate == FATE_EXPORTED)
        return ARTIFACT_EXPORTED;
    return artifact->fate >= FATE_UNINSPECTED ? ARTIFACT_QUARANTINED : ARTIFACT_REFUSED;
}

static const char *fate_name(enum fate fate)
{
    static const char *const names[FATE_HAZARD] = {
        [FATE_INCOMPLETE] = "incomplete", [FATE_LINK] = "link",
        [FATE_SPECIAL] = "special_file",  [FATE_NAME] = "name",
        [FATE_DEPTH] = "depth",           [FATE_UNREADABLE] = "unreadable",
        [FATE_MAX_BYTES] = "max_bytes",   [FATE_MAX_COUNT] = "max_count",
        [FATE_OVERFLOW] = "max_count",    [FATE_TYPE] = "type",
        [FATE_STORE] = "store",           [FATE_UNINSPECTED] = "uninspected",
        [FATE_UNSCANNED] = "unscanned",   [FATE_SCANNER] = "scanner",
    };
    if (fate == FATE_EXPORTED)
        return NULL;
    return fate < FATE_HAZARD ? names[fate] : hazard_names[fate - FATE_HAZARD];
}

void artifact_put_facts(json_t *entry, const struct artifact *artifact)
{
    put_text(entry, "path", artifact->path);
    if (!utf8_is_valid(bytes_of(artifact->path)))
        put_base64(entry, "path_base64", bytes_of(artifact->path));
    put_integer(entry, "size", MIN(artifact->size, DOC_INTEGER_MAX));
    put_text(entry, "sha256", artifact->sha256);
    put_text(entry, "media_type", artifact->media_type);
    put_text(entry, "status", status_words[artifact_status(artifact)]);
    put_text(entry, "reason", fate_name(artifact->fate));
    put_text(entry, "location", artifact->location);
    put_time(entry, "expires_at", artifact->expires_at_ms);
}

void artifact_list_put(json_t *doc, const struct artifact_list *list)
{
    json_t *entries = put_array(doc, "artifacts");
    for (size_t i = 0; i < list->count; i++) {
        const struct artifact *artifact = &list->items[i];
        json_t *entry = append_object(entries);
        artifact_put_facts(entry, artifact);
        put_text(entry, "detail", artifact->detail);
        if (artifact->content.data && artifact->fate == FATE_EXPORTED)
            put_base64(entry, "content_base64", artifact->content);
    }
    if (list->left_behind.count == 0)
        return;
    json_t *left_behind = put_object(doc, "left_behind");
    put_integer(left_behind, "count", list->left_behind.count);
    put_strings(left_behind, "paths", &list->left_behind.paths);
}

void artifact_list_put_counts(json_t *record, const struct artifact_list *list)
{
    int64_t counts[ARTIFACT_STATUS_COUNT] = {0};
    for (size_t i = 0; i < list->count; i++)
        counts[artifact_status(&list->items[i])]++;
    json_t *totals = list->count > 0 ? put_object(record, "artifacts") : NULL;
    for (size_t i = 0; totals && i < ARTIFACT_STATUS_COUNT; i++)
        put_integer(totals, status_words[i], counts[i]);
}
