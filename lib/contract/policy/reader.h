/* Private to this directory: the readers of a policy's sections. */
#pragma once

#include "contract/policy/fields.h"

#define MINUTE_MS INT64_C(60000)
#define DAY_MS (MINUTE_MS * 60 * 24)

MUST_USE node_reader read_policy, read_levels, read_credential, read_capability, read_mirror;
MUST_USE node_reader read_artifact_policy, read_egress, read_kubernetes;

void add_capability(const struct doc_reader *reader, struct capability capability);
/* An object that has the fields of a pod_place, and `others`. */
MUST_USE bool read_pod_place(const struct doc_reader *reader, const struct node *object,
                             struct doc_fields others, struct pod_place *out);

extern const char *const http_methods[7];

/* For the `check` of a field. */
MUST_USE bool check_host_pattern(const char *text, struct error *err);
MUST_USE bool check_path_pattern(const char *text, struct error *err);
MUST_USE bool check_object_name(const char *name, struct error *err); /* in Kubernetes */

MUST_USE bool runtime_add_preload(struct pool *pool, struct runtime *runtime,
                                  const struct strings *modules, struct error *err);
