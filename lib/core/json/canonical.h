/* The RFC 8785 form of a document without floats, from write.c. jansson's sorted output is not that
 * form: its escapes are upper-case, and it orders keys by UTF-8 bytes instead of UTF-16 units. */
#pragma once

#include "core/crypto/sha256.h"
#include "core/json/json.h"

MUST_USE bool canonical_add(struct buf *out, json_t *value, struct error *err);
MUST_USE bool canonical_sha256(json_t *value, struct sha256 *hash, struct error *err);
