/* Strict, typed reading of a parsed document. An error names the field and, for YAML, its line.
 * Every read_* leaves its output alone when the field is absent or null. */
#pragma once

#include "core/base/units.h"
#include "core/json/json.h"

struct node {
    json_t *value; /* NULL: absent */
    const struct node *parent;
    const char *key; /* NULL: element `index` of the parent */
    size_t index;
    const json_t *lines; /* on a root from YAML: where each field stands */
    const char *file;    /* on a root: for messages to name, or NULL */
    bool refuses_blanks; /* on a root: null is an error, except for an object */
};

/* `lines` has an object for each field, nested as the fields are, with the line under this key.
 * It is not UTF-8, so no field has it. */
#define NODE_LINE_KEY "\xff"

/* What an element of a list is called there. */
struct index_key {
    char text[24];
};
struct index_key node_index_key(size_t index);

struct node node_get(const struct node *object, const char *key);
struct node node_at(const struct node *array, size_t index);
const struct node *node_root(const struct node *node);
bool node_is_set(const struct node *node);
/* Appends a path such as files[2].path. */
void node_add_path(struct buf *out, const struct node *node);

/* The member `key` of `object`, for use as an argument. */
#define FIELD(object, key) ((const struct node[]){node_get(object, key)})

/* Puts the node's place before the message in `err`. */
void node_blame(const struct node *node, struct error *err);
#define fail_at(node, err, ...) (error_set(err, __VA_ARGS__), node_blame(node, err), false)
#define fail_in_node(node, err) (node_blame(node, err), false)

enum { READ_LIST_MAX = 4096, READ_PAIRS_MAX = 256, READ_TEXT_MAX = 128 * 1024 - 1 };

MUST_USE bool read_required(const struct node *node, struct error *err);
/* An object with any keys, at most `max` of them. */
MUST_USE bool read_map(const struct node *node, size_t max, struct error *err);
/* An object with only known keys. */
MUST_USE bool read_object(const struct node *node, struct names known, struct error *err);
/* Refuses a name that people use for the field `meant`, though no spelling is near it. */
MUST_USE bool read_misnomer(const struct node *node, const char *meant, struct error *err);
MUST_USE bool read_array(const struct node *node, size_t max, struct error *err);
MUST_USE bool read_bool(const struct node *node, bool *out, struct error *err);
/* A string that C and execve(2) can carry: no NUL, and at most READ_TEXT_MAX bytes. */
MUST_USE bool read_text(const struct node *node, const char **out, struct error *err);
MUST_USE bool read_bytes(const struct node *node, struct bytes *out, struct error *err);
/* The position among `choices`. NULL entries are skipped. */
MUST_USE bool read_choice(const struct node *node, struct names choices, unsigned *out,
                          struct error *err);
/* A number in the range's unit, or a string with a unit. */
MUST_USE bool read_quantity(const struct node *node, const struct range *range, int64_t *out,
                            struct error *err);
MUST_USE bool read_time(const struct node *node, int64_t *unix_time_ms, struct error *err);
MUST_USE bool read_strings(const struct node *node, struct pool *pool, struct strings *out,
                           struct error *err);
MUST_USE bool read_pairs(const struct node *node, struct pool *pool, struct pairs *out,
                         struct error *err);
/* The member `key` as text, or `key`_base64 decoded; not both. */
MUST_USE bool read_content(const struct node *object, const char *key, struct pool *pool,
                           struct bytes *out, struct error *err);
/* `kind` and `version`, where they are present. */
MUST_USE bool read_envelope(const struct node *doc, const char *kind, struct error *err);
