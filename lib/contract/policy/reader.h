/* Private to this directory: the readers of a policy's sections. */
#pragma once

#include "contract/policy/fields.h"

#define MINUTE_MS INT64_C(60000)
#define DAY_MS (MINUTE_MS * 60 * 24)

MUST_USE node_reader read_policy, read_levels, read_credential, read_capability, read_mirror;
MUST_USE node_reader read_artifact_policy, read_egress, read_kubernetes, read_role, read_tenant;
/* Those that a tenant can have too. For a tenant, one that is absent is left as it is. */
MUST_USE node_reader read_layered_sections;

/* The file that the environment or the usual places have, or NULL. */
const char *policy_find(struct pool *pool);
/* Mappings merge; anything else replaces, but a blank section adds nothing. */
void lay_over(json_t *base, json_t *layer);

struct names tenant_layer_names(void);
struct tenant_policies *tenant_policies_new(struct pool *pool);
/* Once the top level is read. `node` is the tenant's. */
MUST_USE bool check_layer(const struct doc_reader *reader, const struct node *node,
                          struct tenant *tenant);
/* A tenant's `risk`, by itself. */
MUST_USE node_reader check_levels;
/* What counts as said, and is therefore not inherited, in `merged`: a tenant's `risk` over the top
 * level's. The caller owns it. */
json_t *levels_said(const json_t *top, json_t *layer, json_t *merged);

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
