/* The operator's policy, typed. sbx-policy(5) describes the file. */
#pragma once

#include "contract/policy/artifacts.h"
#include "contract/policy/egress.h"
#include "contract/policy/limits.h"
#include "core/base/lint_class.h"
#include "core/crypto/sha256.h"

/* In each of these, later is more, and 0 is "not said". */
enum effect { EFFECT_READ = 1, EFFECT_WRITE, EFFECT_DELETE, EFFECT_IRREVERSIBLE, EFFECT_END };
enum risk { RISK_LOW = 1, RISK_MEDIUM, RISK_HIGH, RISK_CRITICAL, RISK_END };
enum tier { TIER_LOCAL = 1, TIER_POD, TIER_END };
enum arch { ARCH_AMD64 = 1, ARCH_ARM64, ARCH_END };

#ifdef __aarch64__
#define OWN_ARCH ARCH_ARM64
#else
#define OWN_ARCH ARCH_AMD64
#endif

extern const char *const effect_names[EFFECT_END];
extern const char *const risk_names[RISK_END];
extern const char *const tier_names[TIER_END];
extern const char *const arch_names[ARCH_END];

#define LANGUAGE_COMMAND "command"
#define DEFAULT_TENANT "default"

struct runtime {
    const char *language;
    struct strings command; /* empty only for LANGUAGE_COMMAND */
    struct strings extensions;
    struct strings paths;
    struct pairs env;
    const char *image;
    struct strings image_command; /* `command`, as the image has it */
    struct strings preload;       /* the modules that a warm Python has imported */
    enum lint_language front_end;
    struct limits ceilings;
    bool has_own_command; /* not the built-in one */
    bool has_own_image;
};

struct risk_level {
    enum tier tier;
    struct limits defaults;
    struct limits ceilings;
    enum risk ceiling_origins[LIMIT_COUNT]; /* this level, or the lower one that set it */
    const char *runtime_class;
    bool needs_approval;
};

enum http_budget {
    HTTP_REQUEST_BYTES,
    HTTP_RESPONSE_BYTES,
    HTTP_REQUESTS,
    HTTP_TOTAL_BYTES,
    HTTP_TIMEOUT,
    HTTP_TOKENS,
    HTTP_BUDGET_COUNT,
};

extern const char *const http_budget_fields[HTTP_BUDGET_COUNT];

struct http_rules {
    struct strings hosts;
    struct strings methods;
    struct strings paths;
    int64_t budgets[HTTP_BUDGET_COUNT]; /* 0: not set */
    const char *credential;
    const char *ca_file;
    bool allows_private;
    bool allows_websocket;
};

struct data_mount {
    const char *host_path; /* NULL: only in pods */
    const char *claim;
    const char *path; /* as the program sees it */

    /* Only a command line sets these. */
    bool is_workdir;     /* the program starts there, and its writes go to a copy */
    struct strings hide; /* patterns, on top of the files that hold secrets */
    struct strings show;
};

struct cidr_port {
    const char *protocol; /* as Kubernetes spells it */
    int number;
};

struct cidr_rules {
    struct strings cidrs;
    struct {
        struct cidr_port *items;
        size_t count;
    } ports;
};

enum delivery_way { DELIVERY_PROXY, DELIVERY_ENV };

/* As a `header`: every header and parameter whose name says that it holds a credential. */
#define USUAL_PLACES "*"

struct credential {
    const char *name;
    const char *from_env; /* exactly one of these three */
    const char *from_file;
    struct strings issue;
    struct strings revoke;
    int64_t ttl_ms;     /* 0: as long as the run may last */
    int64_t timeout_ms; /* for each command */

    const char *env;    /* the program's variable */
    const char *header; /* exactly one of these two */
    const char *query;
    enum delivery_way delivery;
};

enum ecosystem { ECOSYSTEM_PYTHON, ECOSYSTEM_NPM, ECOSYSTEM_COUNT };

extern const char *const ecosystem_names[ECOSYSTEM_COUNT];

struct mirror {
    enum ecosystem ecosystem;
    const char *url;
    struct strings allow;
    bool runs_build_hooks;
    int64_t max_bytes; /* of the installed files */
};

struct package_cache_policy {
    int64_t max_bytes;         /* on disk, for all tenants together; 0: there is no cache */
    int64_t ttl_ms;            /* from the last use of a tree */
    int64_t resolution_ttl_ms; /* how long a request that is not pinned gets the same versions */
};

enum capability_kind {
    CAPABILITY_LANGUAGE,
    CAPABILITY_HTTP,
    CAPABILITY_DATA,
    CAPABILITY_CIDR,
    CAPABILITY_MIRROR, /* its `http` is the installer's, never the program's */
};

struct capability {
    const char *name;
    enum capability_kind kind;
    enum effect effect; /* the least that holding it implies */
    struct limits ceilings;
    struct http_rules http;
    struct data_mount data;
    struct mirror mirror;
    struct cidr_rules cidr;
    bool is_operators; /* a command line added it, for whichever tenant runs */
};

struct uid_range {
    int64_t first;
    int64_t count; /* 0: not set */
};

/* Where pods go. A tenant's is laid over the policy's. */
struct pod_place {
    const char *namespace;
    struct uid_range uids;
    struct pairs node_selector;
    json_t *tolerations; /* as Kubernetes spells them; NULL: none */
    struct strings pull_secrets;
    int64_t max_gpus; /* -1: not set */
};

struct kubernetes_policy {
    struct pod_place place;
    const char *image_pull_policy;
    struct strings registries; /* none: only the runtimes' own images */
    bool allows_arch[ARCH_END];
    enum arch default_arch;
    const char *gpu_resource;
    int64_t cpu_request_percent; /* of its CPU limit, that a pod reserves */
    struct pairs quota;
    bool accepts_unverified_network;
    struct pairs labels;
    struct pairs annotations;
    const char *priority_class;
    bool has_autoscaler;

    /* What the cluster's admission may do to a pod. */
    struct pairs registry_mirrors;       /* from a registry, to what it puts in its place */
    struct strings accepted_tolerations; /* their keys */
    int64_t accepted_cpu_millis;
    int64_t accepted_memory_bytes;
    bool has_sandboxes; /* each pod is made through a Sandbox of agents.x-k8s.io */
};

struct tenant {
    const char *id;
    bool lists_capabilities; /* if not, it has the languages and nothing else */
    struct strings capabilities;
    bool lists_subjects;
    struct strings subjects;
    json_t *subject_roles; /* in their place: a list of roles for each subject; else NULL */
    bool is_suspended;
    bool has_layer; /* it sets some of the policy's sections for itself */
    struct limits ceilings;
    int64_t max_concurrent; /* 0: no bound */
    struct pod_place place;
};

struct lint_policy {
    struct strings forbidden_calls;
    struct strings forbidden_modules;
    enum severity severities[CLASS_COUNT];
    bool lists_waivable; /* if not, every class is */
    struct strings waivable;
};

struct session_policy {
    int64_t max_bytes;
    int64_t max_files;
    int64_t max_count;       /* for each tenant */
    int64_t ttl_ms;          /* from the end of the last step that was kept */
    int64_t max_live;        /* for each tenant; 0 allows none */
    int64_t idle_timeout_ms; /* how long a live sandbox waits for its next step */
};

/* The paths of public keys. */
struct trust_policy {
    bool lists_issuers; /* if not, a contract needs no signature */
    struct strings issuers;
    struct pairs approvers; /* by name */
};

enum attach_rule { ATTACH_ALLOW, ATTACH_DENY };

/* Names a policy in contracts, results and records. */
struct policy_stamp {
    const char *version;
    struct sha256 sha256;      /* of all that is in force */
    struct sha256 file_sha256; /* of the file's bytes; empty where there is none */
};

/* The top level of a policy, or its outcome for one tenant, whose layer is laid over that. */
struct policy {
    /* What policy_parse was given, so that another process can load the same. */
    struct bytes source; /* absent for the built-in policy */
    const char *source_dir;

    const char *path; /* NULL: built in */
    json_t *doc;      /* all that is in force, with plain numbers and absolute paths */
    struct policy_stamp stamp;
    struct {
        struct runtime *items;
        size_t count;
    } runtimes;
    struct risk_level levels[RISK_END];
    struct {
        struct capability *items;
        size_t count;
    } capabilities;
    json_t *capability_positions; /* by name */
    struct {
        struct credential *items;
        size_t count;
    } credentials;
    bool lists_tenants;
    struct {
        struct tenant *items;
        size_t count;
    } tenants;
    json_t *tenant_positions;
    struct tenant_policies *tenant_policies;
    const struct tenant *outcome_for; /* NULL: the top level */
    struct policy_version *version;   /* NULL unless a policy_watch made it */
    bool lists_any_issuers;           /* at the top level or in any tenant */
    struct lint_policy lint;
    struct kubernetes_policy kubernetes;
    struct egress_policy egress;
    struct data_loss_policy data_loss;
    struct artifact_policy artifacts;
    struct package_cache_policy package_cache;
    struct session_policy sessions;
    struct trust_policy trust;
    int64_t retain_output_ms;    /* 0: output is not kept */
    int64_t retain_contracts_ms; /* 0: contracts are not kept */
    enum attach_rule attach;
    bool requires_cgroups;
};

/* Loads `path`, or with NULL the first policy that the environment and the usual places have. */
MUST_USE bool policy_load(struct pool *pool, const char *path, struct policy *out,
                          struct error *err);
/* The built-in policy with `text` laid over it. Relative paths start at `dir`. */
MUST_USE bool policy_parse(struct pool *pool, struct bytes text, const char *dir,
                           struct policy *out, struct error *err);

/* Each returns NULL where the policy has none. */
const struct runtime *policy_runtime(const struct policy *policy, const char *language);
const struct runtime *policy_runtime_for_file(const struct policy *policy, const char *path);
const struct capability *policy_capability(const struct policy *policy, const char *name);
const struct credential *policy_credential(const struct policy *policy, const char *name);
const struct tenant *policy_tenant(const struct policy *policy, const char *id);

/* All that holds for a tenant, which a NULL `id` leaves at the default one. It lasts as long as
 * `policy`, which is the top level or already that tenant's, and must not change afterwards. */
const struct policy *policy_for_tenant(const struct policy *policy, const char *id);
/* The same as a policy file that lists no other tenant. The caller owns it. */
json_t *policy_tenant_document(const struct policy *policy, const struct tenant *tenant);
/* Fails for a tenant that may run nothing: one that is suspended, or not listed. */
MUST_USE bool policy_check_tenant(const struct policy *policy, const char *id, struct error *err);
/* In these `subject` may be NULL. The second says nothing of what the tenant itself holds. */
bool tenant_has_subject(const struct tenant *tenant, const char *subject);
bool subject_has_role_for(const struct policy *policy, const struct tenant *tenant,
                          const char *subject, const struct capability *capability);

bool runtime_is_python(const struct runtime *runtime);
/* Checks the names, and adds each once to the runtime `python`. The stamp stays the file's. */
MUST_USE bool policy_add_preload(struct pool *pool, struct policy *policy,
                                 const struct strings *modules, struct error *err);

/* The policy's, with the tenant's laid over it. `tenant` may be NULL. */
struct pod_place policy_pod_place(struct pool *pool, const struct policy *policy,
                                  const struct tenant *tenant);
/* Whether Kubernetes takes `name` for a namespace. */
MUST_USE bool namespace_check(const char *name, struct error *err);
/* Whether a runtime's image lies beneath one of the policy's registries, where it names any. */
bool image_is_approved(struct pool *pool, const struct kubernetes_policy *policy,
                       const char *image);
/* The names that the policy's registry_mirrors give an image. */
struct strings image_mirror_names(struct pool *pool, const struct kubernetes_policy *policy,
                                  const char *image);

/* The name of the capability to run `language`. */
const char *language_capability(struct pool *pool, const char *language);
/* And of the one to install an ecosystem's packages. */
const char *mirror_capability(struct pool *pool, enum ecosystem ecosystem);

void policy_stamp_put(json_t *object, const char *key, const struct policy_stamp *stamp);
