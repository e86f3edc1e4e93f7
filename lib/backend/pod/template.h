/* The templates of share/kubernetes. They are parsed first and filled in afterwards, so a value is
 * never read as YAML. */
#pragma once

#include "core/json/json.h"

/* Replaces each string "$name" by a copy of that member of `values`. A member that would be null
 * or an empty list is left out, and a list within a list is spliced in. The result is kept in the
 * pool; NULL on failure. */
json_t *template_fill(struct pool *pool, const char *template, const json_t *values,
                      struct error *err);

/* A list of references by name. */
void put_names(json_t *object, const char *key, const struct strings *names);
/* An amount as Kubernetes writes it. */
void put_amount(json_t *object, const char *key, int64_t amount, const char *suffix);
