/* The policy's `artifacts` section. */
#pragma once

#include "core/base/list.h"

struct artifact_bounds {
    int64_t max_bytes; /* of all of a run's files together */
    int64_t max_count;
    bool has_types; /* a ceiling without them allows any */
    struct strings types;
};

/* What sbx-inspect can find. A file is held for the first that the policy does not accept. */
enum hazard {
    HAZARD_MISLEADING,
    HAZARD_SECRET,
    HAZARD_ACTIVE,
    HAZARD_UNSAFE_ARCHIVE,
    HAZARD_UNREADABLE,
    HAZARD_BOMB, /* never accepted, since the rest of such a file was not seen */
    HAZARD_COUNT,
};

extern const char *const hazard_names[HAZARD_COUNT];

enum scanned { SCANNED_ARTIFACTS, SCANNED_INPUTS, SCANNED_PACKAGES, SCANNED_COUNT };

extern const char *const scanned_names[SCANNED_COUNT];

struct scanner {
    struct strings command;
    bool scans[SCANNED_COUNT]; /* all false without a command */
    int64_t timeout_ms;
};

struct artifact_policy {
    struct artifact_bounds defaults;
    struct artifact_bounds ceilings;
    bool accepts[HAZARD_COUNT];
    int64_t ttl_ms;
    int64_t max_inline_bytes;
    int64_t max_expanded_bytes;
    int64_t max_expansion_ratio;
    int64_t inspect_timeout_ms;
    struct scanner scanner;
};
