/* What can still be read of a malformed document, so that its refusal says whose it was. */
#pragma once

#include "core/json/json.h"

/* A JSON object, or empty. */
struct salvage {
    char json[4096];
};

/* The members that name a request, where each is well formed by itself. `text` starts with "{". */
void salvage_identity(struct bytes text, struct salvage *out);
/* Kept in the pool; NULL if there is nothing. */
json_t *salvage_document(struct pool *pool, const struct salvage *salvage);
