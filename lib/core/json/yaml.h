/* YAML in and out, as jansson values. */
#pragma once

#include "core/json/json.h"

/* Counted after aliases are expanded, so that a small file cannot become a huge value. */
enum { YAML_VALUES_MAX = 200000 };
#define YAML_BYTES_MAX (16 * MIB)

/* One document; an empty one is null. Decimal integers, true, false and null get their types, and
 * every other scalar is a string. `lines`, if given, is an object that receives a node's lines. */
json_t *yaml_parse(struct bytes text, json_t *lines, struct error *err);

/* Appends an object as YAML that is safe to show on a terminal. */
void yaml_add(struct buf *out, json_t *object);
/* The same for each object of an array, as a stream of documents. */
void yaml_add_documents(struct buf *out, const json_t *objects);
