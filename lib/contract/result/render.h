/* Contracts and results for a person. They may come from anywhere, so all text is escaped. */
#pragma once

#include "core/base/format.h"
#include "core/json/json.h"

/* Appends `doc` as one line of JSON, or as text. */
void render_document(struct buf *out, json_t *doc, enum format format);
