/* What a program changed in its directory, as a result tells it. sbx-changes(7) describes this. */
#pragma once

#include "core/json/json.h"

enum change_kind { CHANGE_ADDED, CHANGE_MODIFIED, CHANGE_DELETED, CHANGE_KIND_END };

struct reported_change {
    const char *path;
    enum change_kind kind;
    bool is_quarantined;
    bool runs_unasked;
};

/* Why a path is in no patch. */
enum omission {
    OMIT_IGNORED,
    OMIT_EMPTY_DIR,
    OMIT_SPECIAL,
    OMIT_GIT,
    OMIT_HIDDEN,
    OMIT_SIZE, /* from here on, the patch is incomplete without it */
    OMIT_COUNT,
    OMIT_DEPTH,
    OMIT_UNREADABLE,
    OMIT_TIME,
    OMIT_END,
};

struct omitted {
    int64_t count;
    struct strings paths; /* of the first few */
};

struct change_report {
    struct {
        struct reported_change *items;
        size_t count;
    } changes;
    struct omitted omitted[OMIT_END];
    const char *location; /* of the patch; this and the next may be NULL */
    const char *quarantine;
    int64_t expires_at_ms; /* of what is in the state directory; 0: nothing is */
    bool is_complete;
    bool is_applied;
    struct strings notes;
    bool has_failed; /* --diff or --apply did not do all that was asked */
};

/* Both take NULL, for a run whose changes were not collected. */
void change_report_put(json_t *result, const struct change_report *report);
void change_report_put_record(json_t *record, const struct change_report *report);
