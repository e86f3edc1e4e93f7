/* Contracts and results for a person. */
#pragma once

#include "core/base/format.h"
#include "core/json/json.h"

/* Appends `doc` as one line of JSON, or as text. It may come from anywhere, so all is escaped. */
void render_document(struct buf *out, json_t *doc, enum format format);

/* Lines for tool_say: each artifact that was withheld, with where it is and what releases it, and
 * each other denial of artifacts. */
struct strings artifact_notes(struct pool *pool, const json_t *result);
