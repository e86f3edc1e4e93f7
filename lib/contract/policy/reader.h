/* Private to this directory: reading a policy's document into its typed form.
 * Values are also written back in one spelling, so that equal policies have equal hashes. */
#pragma once

#include "contract/policy/policy.h"

struct reader {
    struct pool *pool;
    const char *dir; /* where relative paths start */
    struct policy *policy;
    struct error *err;
    const json_t *file; /* what was laid over the built-in policy, or NULL */
    const json_t *builtin_runtimes;
};

enum { POLICY_ENTRIES_MAX = 10000 };

MUST_USE bool read_policy(const struct reader *reader, const struct node *root);
MUST_USE bool read_levels(const struct reader *reader, const struct node *node);
void add_capability(const struct reader *reader, struct capability capability);
MUST_USE bool read_capabilities(const struct reader *reader, const struct node *root);
MUST_USE bool read_credential(const struct reader *reader, const struct node *node);
MUST_USE bool read_cidr_rules(const struct reader *reader, const struct node *node,
                              struct cidr_rules *out);
MUST_USE bool read_mirror(const struct reader *reader, const struct node *node);
MUST_USE bool read_hosts(const struct reader *reader, const struct node *node,
                         struct strings *hosts);
MUST_USE bool read_host_patterns(const struct reader *reader, const struct node *node,
                                 struct strings *out);
MUST_USE bool read_path_patterns(const struct reader *reader, const struct node *node,
                                 struct strings *out);
/* Raises `effect` to what the methods imply. */
MUST_USE bool read_methods(const struct reader *reader, const struct node *node,
                           struct strings *list, enum effect *effect);
MUST_USE bool read_lint(const struct reader *reader, const struct node *node);
MUST_USE bool read_artifact_policy(const struct reader *reader, const struct node *node);
MUST_USE bool read_kubernetes(const struct reader *reader, const struct node *node);

#define POD_PLACE_FIELDS \
    "namespace", "uid_range", "node_selector", "tolerations", "pull_secrets", "max_gpus"
/* Those members of `object`. */
MUST_USE bool read_pod_place(const struct reader *reader, const struct node *object,
                             struct pod_place *out);
/* A runtime's `image` and `image_command`, once its `command` is read. */
MUST_USE bool read_image(const struct reader *reader, const struct node *node,
                         struct runtime *runtime);
/* The name of a Kubernetes object. */
MUST_USE bool read_object_name(const struct node *node, const char **out, struct error *err);

/* For a member whose presence matters: left blank, it is `empty()` and not absent. */
struct node get_blank_as(const struct node *object, const char *key, json_t *(*empty)(void));

typedef bool entry_reader(const struct reader *reader, const struct node *entry);
MUST_USE bool read_entries(const struct reader *reader, const struct node *map, entry_reader *read);

MUST_USE bool read_amount(const struct reader *reader, const struct node *node,
                          const struct range *range, int64_t *out);
MUST_USE bool read_limits(const struct reader *reader, const struct node *node, struct limits *out);
MUST_USE bool read_host_path(const struct reader *reader, const struct node *node,
                             const char **out);
MUST_USE bool read_host_paths(const struct reader *reader, const struct node *node,
                              struct strings *out);
/* An argument list whose first word is a path if it holds a slash. */
MUST_USE bool read_command(const struct reader *reader, const struct node *node,
                           struct strings *out);
