/* A result's `artifacts`: what became of each file that the contract selected. */
#pragma once

#include "contract/policy/artifacts.h"
#include "core/crypto/sha256.h"
#include "core/json/json.h"

enum artifact_status {
    ARTIFACT_EXPORTED,
    ARTIFACT_QUARANTINED,
    ARTIFACT_REFUSED,
    ARTIFACT_STATUS_COUNT
};

/* The first is what a file has until something better is known. */
enum fate {
    FATE_INCOMPLETE,
    FATE_LINK,
    FATE_SPECIAL,
    FATE_DEPTH,
    FATE_UNREADABLE,
    FATE_MAX_BYTES,
    FATE_MAX_COUNT,
    FATE_STORE,
    FATE_UNINSPECTED, /* from here on it is quarantined */
    FATE_NAME,
    FATE_OVERFLOW, /* past max_count, and kept */
    FATE_TYPE,
    FATE_UNSCANNED,
    FATE_SCANNER,
    FATE_HAZARD, /* plus an enum hazard */
    FATE_EXPORTED = FATE_HAZARD + HAZARD_COUNT,
};

struct artifact {
    const char *path;
    int64_t size;
    enum fate fate;
    const char *detail; /* this and the rest may be NULL, or 0 */
    const char *sha256;
    const char *media_type;
    const char *location;
    int64_t expires_at_ms;
    struct bytes content;
    bool had_credential; /* one of the run's own, now masked */
};

struct artifact_list {
    struct artifact *items;
    size_t count;
    const char *trouble; /* why files were lost through no fault of the program's; or NULL */
    struct {
        int64_t count;
        struct strings paths; /* of the first few */
    } left_behind;            /* new or changed, but not selected */
};

enum artifact_status artifact_status(const struct artifact *artifact);

/* What is known of it, without a word of what it holds. */
void artifact_put_facts(json_t *entry, const struct artifact *artifact);
/* Into a result, and into its audit record. */
void artifact_list_put(json_t *doc, const struct artifact_list *list);
void artifact_list_put_counts(json_t *record, const struct artifact_list *list);
