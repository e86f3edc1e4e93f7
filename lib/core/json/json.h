/* JSON in and out, on jansson, with the flags that every tool must agree on. */
#pragma once

#include <jansson.h>

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/list.h"

enum { DOC_VERSION = 1 };

/* Bounds on one document. The largest contract and the largest result both fit. */
#define DOC_BYTES_MAX (512 * MIB)
enum { DOC_DEPTH_MAX = 32, DOC_VALUES_MAX = 1000000 };

/* RFC 8785 numbers are doubles, so only integers up to here are exact. */
#define DOC_INTEGER_MAX ((INT64_C(1) << 53) - 1)

/* Call once, before any thread starts. Afterwards building a document cannot fail. */
void doc_init(void);

/* Gives `value` to the pool. */
json_t *doc_keep(struct pool *pool, json_t *value);

/* NULL on failure, with the line and column counted from `first_line`. */
json_t *doc_parse(struct bytes text, int64_t first_line, struct error *err);
/* Whether `text` is an object that is well formed as far as it goes, and not closed. */
bool doc_is_cut_short(struct bytes text);

/* Appends `doc` on one line, with its newline. */
void doc_add_line(struct buf *out, const json_t *doc);

struct doc_sink {
    bool (*write)(void *context, struct bytes piece);
    void *context;
};

/* The same line in pieces, so that a large one is never in memory. Stops where the sink fails. */
MUST_USE bool doc_write_line(const struct doc_sink *sink, const json_t *doc);
/* To a function such as tool_print. */
MUST_USE bool doc_print_line(bool (*print)(struct bytes piece), const json_t *doc);

json_t *doc_new(const char *kind);
bool doc_is(const json_t *doc, const char *kind);
/* The string under `key`, or NULL. */
const char *doc_text(const json_t *object, const char *key);

/* Setters. Text that is not UTF-8 is repaired; NULL text is null. */
void put(json_t *object, const char *key, json_t *value);
void put_text(json_t *object, const char *key, const char *text);
void put_integer(json_t *object, const char *key, int64_t value);
/* A negative value is unknown, and becomes null. */
void put_measure(json_t *object, const char *key, int64_t value);
void put_time(json_t *object, const char *key, int64_t unix_time_ms);
void put_strings(json_t *object, const char *key, const struct strings *list);
void put_pairs(json_t *object, const char *key, const struct pairs *list);
void put_base64(json_t *object, const char *key, struct bytes data);
/* As text where that is compact and exact, else as `key`_base64. */
void put_content(json_t *object, const char *key, struct bytes data);
json_t *put_object(json_t *object, const char *key);
json_t *put_array(json_t *object, const char *key);
json_t *append_object(json_t *array);
json_t *text_value(struct bytes text);
json_t *strings_value(const struct strings *list);
