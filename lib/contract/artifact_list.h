/* A result's `artifacts`: what became of each file that the contract selected. */
#pragma once

#include "base/sha256.h"
#include "doc/json.h"

enum artifact_status { ARTIFACT_EXPORTED, ARTIFACT_QUARANTINED, ARTIFACT_REFUSED };

struct artifact {
    const char *path;
    int64_t size;
    enum artifact_status status;
    const char *reason; /* this and the rest may be NULL */
    const char *sha256;
    const char *media_type;
    const char *location;
};

struct artifact_list {
    struct artifact *items;
    size_t count;
};

/* Into a result, and into its audit record. */
void artifact_list_put(json_t *doc, const struct artifact_list *list);
void artifact_list_put_counts(json_t *record, const struct artifact_list *list);
