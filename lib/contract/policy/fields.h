/* Reads an object by a table of its fields. A name that is not in the table is refused.
 * A policy's values are also written back in one spelling, so equal policies have equal hashes. */
#pragma once

#include "contract/policy/policy.h"

struct doc_reader {
    struct pool *pool;
    struct error *err;

    /* The rest is only for a policy. */
    const char *dir; /* where relative paths start */
    struct policy *policy;
    const json_t *file; /* what was laid over the built-in policy, or NULL */
    const json_t *builtin_runtimes;
    bool is_tenants; /* what is read has a tenant's layer over it */
};

typedef bool node_reader(const struct doc_reader *reader, const struct node *node);

struct doc_fields {
    const struct doc_field *items;
    size_t count;
};

#define FIELDS(array) ((struct doc_fields){array, LEN(array)})

struct doc_field {
    const char *name; /* NULL: `members` and `others` are fields of the same object */

    /* Where the value goes, if it is set. A row with none of these leaves it to the caller. */
    bool *flag;
    const char **text;
    const char **path; /* of the host */
    struct strings *list;
    struct strings *paths;
    struct strings *command; /* its first word is a path if it holds a slash */
    struct pairs *pairs;
    int64_t *quantity; /* within `range` */
    int64_t *time_ms;
    unsigned *choice; /* the position among `choices` */
    bool *chosen;     /* for a list: a flag for each of `choices` */
    struct limits *limits;
    struct doc_fields members;
    struct names others; /* that are left to the caller */
    node_reader *read;
    node_reader *read_entry; /* of an object with any keys */

    struct range range;
    struct names choices;                               /* for a text, or each entry of a list */
    bool (*check)(const char *text, struct error *err); /* likewise */
    const char *if_empty; /* refuses an empty list, with these words */
    bool *is_listed;      /* whether the list is there; left blank, it is there and empty */
    bool is_required;
    bool blames_entry; /* an error names the place in the list */
};

/* In the order of the table. */
MUST_USE bool read_fields(const struct doc_reader *reader, const struct node *object,
                          struct doc_fields fields);
/* One row, whatever else the object has. */
MUST_USE bool read_field(const struct doc_reader *reader, const struct node *object,
                         const struct doc_field *field);

/* A table for `limits`, whose rows go into `rows`. */
struct doc_fields limit_fields(struct limits *limits, struct doc_field rows[LIMIT_COUNT]);

/* For a `check`: fails with "expected WHAT, but found TEXT" unless `is_valid`. */
MUST_USE bool expect_text(bool is_valid, const char *what, const char *text, struct error *err);

MUST_USE bool read_host_path(const struct doc_reader *reader, const struct node *node,
                             const char **out);
/* Puts `value` in the node's place in its document, and takes it over. */
void node_replace(const struct node *node, json_t *value);
