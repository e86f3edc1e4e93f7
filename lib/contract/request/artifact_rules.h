/* A request's `artifacts`: which files may leave its sandbox. */
#pragma once

#include "contract/policy/fields.h"
#include "sandbox/workspace/export_request.h"

struct artifact_rules {
    bool has_paths; /* an empty list is not a missing one, which gets the default */
    bool has_types;
    enum selection select;
    struct strings paths;
    struct strings types;
    int64_t max_bytes;
    int64_t max_count;
};

extern const struct range artifact_bytes_range;
extern const struct range artifact_count_range;

MUST_USE bool artifact_rules_read(const struct doc_reader *reader, const struct node *node,
                                  struct artifact_rules *out);
void artifact_rules_put(json_t *doc, const struct artifact_rules *rules);
/* What a command line says, over what a document did. */
void artifact_rules_lay_over(struct pool *pool, struct artifact_rules *rules,
                             const struct artifact_rules *flags, bool has_dir);

/* Fills in the defaults, and refuses what is above the policy. A runner calls it on a copy. */
MUST_USE bool artifact_rules_settle(struct pool *pool, const struct policy *policy,
                                    struct artifact_rules *rules, struct error *err);
