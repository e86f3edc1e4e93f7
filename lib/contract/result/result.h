/* How one request ended. sbx-contract(5) describes the fields. */
#pragma once

#include "contract/result/change_report.h"
#include "contract/seal/contract.h"

enum { UNMEASURED = -1 };

struct denial {
    const char *limit;
    const char *detail;
    const char *field;
};

struct denials {
    struct denial *items;
    size_t count;
};

/* What a cluster's admission did to the pod, and sbx accepted. An empty value is none. */
struct admission_change {
    const char *field;
    const char *sent;
    const char *admitted;
};

struct admission_changes {
    struct admission_change *items;
    size_t count;
};

/* The requests that the proxy saw. */
struct egress_log {
    json_t *entries; /* NULL: none */
    int64_t allowed; /* how many of each there were, whether kept or not */
    int64_t denied;
    int64_t failed;     /* of those that were allowed: with an error, or without an answer */
    bool counts_tokens; /* a capability has max_tokens */
    int64_t tokens;
    int64_t estimated_tokens; /* those of them that no server reported */
};

/* Sensitive data in a program's output. */
struct data_loss {
    const char *stream;
    const char *first_kind;
    int64_t count;
    enum data_loss_action action;
};

struct installed_package {
    enum ecosystem ecosystem;
    const char *name;
    const char *version;
    const char *hash; /* of the archive, as "sha256:HEX"; NULL if it came inside another */
};

struct installed_list {
    struct installed_package *items;
    size_t count;
};

/* Where one ecosystem's packages came from. */
struct package_origin {
    int64_t resolved_at_ms; /* 0: the run has none of them */
    bool is_cache_hit;
    bool is_mounted; /* and not copied */
};

enum artifact_status {
    ARTIFACT_EXPORTED,
    ARTIFACT_QUARANTINED,
    ARTIFACT_REFUSED,
    ARTIFACT_STATUS_COUNT
};

/* The first is what a file has until something better is known. */
enum fate {
    FATE_INCOMPLETE,
    FATE_LINK,
    FATE_SPECIAL,
    FATE_DEPTH,
    FATE_UNREADABLE,
    FATE_MAX_BYTES,
    FATE_MAX_COUNT,
    FATE_STORE,
    FATE_UNINSPECTED, /* from here on it is quarantined */
    FATE_NAME,
    FATE_OVERFLOW, /* past max_count, and kept */
    FATE_TYPE,
    FATE_UNSCANNED,
    FATE_SCANNER,
    FATE_HAZARD, /* plus an enum hazard */
    FATE_EXPORTED = FATE_HAZARD + HAZARD_COUNT,
};

struct artifact {
    const char *path;
    int64_t size;
    enum fate fate;
    const char *detail; /* this and the rest may be NULL, or 0 */
    const char *sha256;
    const char *media_type;
    const char *location;
    int64_t expires_at_ms;
    struct bytes content;
    bool had_credential; /* one of the run's own, now masked */
};

/* What became of each file that the contract selected. */
struct artifact_list {
    struct artifact *items;
    size_t count;
    const char *trouble; /* why files were lost through no fault of the program's; or NULL */
    struct {
        int64_t count;
        struct strings paths; /* of the first few */
    } left_behind;            /* new or changed, but not selected */
};

/* Whether a live step found the variables of the steps before it. */
enum session_variables { VARIABLES_NONE, VARIABLES_KEPT, VARIABLES_NEW, VARIABLES_END };

/* The session as a step left it. */
struct session_outcome {
    const char *name; /* NULL: none was used */
    bool is_resumed;
    bool is_saved;
    int64_t steps;
    int64_t size;
    int64_t files;
    int64_t expires_at_ms;
    enum session_variables variables; /* VARIABLES_NONE: the step was not live */
    enum risk risk;                   /* the highest of its live steps; 0: it has had none */
};

/* What the program raised and did not catch. It is the program's word, as its output is. */
struct exception {
    struct bytes name; /* absent: there was none */
    struct bytes message;
    struct bytes traceback;
};

struct run_usage {
    int64_t cpu_ms;
    int64_t memory_peak_bytes;
    int64_t pids_peak;
};

struct run_timings {
    int64_t queue_ms;
    int64_t start_ms;
    int64_t run_ms;
    int64_t collect_ms;
};

struct enforcement {
    const char *memory;
    const char *pids;
    const char *cpu;
    const char *network;
    const char *syscalls;
    const char *filesystem;
    const char *freeze; /* only for a live step */
    const char *inputs; /* only in a pod that has some */
};

/* What the program was started in. */
enum start_kind { START_NONE, START_COLD, START_WARM, START_FORKED, START_LIVE, START_END };

extern const char *const start_kind_names[START_END];

struct result {
    struct error ending; /* the reason and the message, for a success too */
    int exit_code;       /* or UNMEASURED */
    int signal;          /* or UNMEASURED */
    struct bytes standard_output;
    struct bytes standard_error;
    struct bytes value; /* of a live step's last expression; or absent */
    struct exception exception;
    bool is_truncated;
    bool has_merged_output;      /* stderr was stdout's pipe */
    bool has_printed_credential; /* one of the run's own, which was masked */
    bool is_attached;            /* sbx-attach ran a command beside the program */
    bool has_unseen_sockets;     /* its pod refuses IP sockets, and nothing notices an attempt */
    struct denials denials;
    struct strings warnings; /* sentences, for what the user should know and no field says */
    struct admission_changes admission;
    struct egress_log egress;
    struct installed_list installed;
    struct package_origin package_origins[ECOSYSTEM_COUNT];
    struct artifact_list artifacts;
    const struct change_report *changes; /* NULL: they were not collected */
    struct session_outcome session;
    struct {
        struct data_loss *items;
        size_t count;
    } data_loss;
    struct run_usage usage;
    struct run_timings timings;
    struct enforcement enforcement;
    bool is_cleanup_pending;
    int64_t kept_until_ms;          /* 0: its sandbox is not kept */
    const struct lint_report *lint; /* of a request that lint refused */
    const json_t *contract_lint;    /* the contract's report, whose warnings the result repeats */
    const char *entrypoint;

    struct identity identity;
    const char *contract_digest;
    const char *code_sha256;
    struct policy_stamp policy;        /* that sealed the contract, or that refused the request */
    struct policy_stamp runner_policy; /* without a version, no runner has judged it */
    enum tier tier;
    const char *runtime;
    enum start_kind start; /* written only if the program started */
    int64_t started_at_ms; /* 0: it never did */
    int64_t ended_at_ms;   /* 0: now */
};

/* The result of something that has not run. */
struct result result_new(struct identity identity);
/* Takes the identity from `contract`, which must outlive the result. */
void result_identify(struct result *result, const struct contract *contract);

enum status result_status(const struct result *result);
enum artifact_status artifact_status(const struct artifact *artifact);
/* What is known of it, without a word of what it holds. */
void artifact_put_facts(json_t *entry, const struct artifact *artifact);
void enforcement_put(json_t *doc, const struct enforcement *held_by);
void installed_put(json_t *doc, const struct installed_list *installed);
MUST_USE bool installed_read(struct pool *pool, const struct node *list, struct installed_list *out,
                             struct error *err);
json_t *result_document(const struct result *result);
/* The same as an audit record: no output, labels, or message that could quote a request. */
json_t *result_record(const struct result *result, const char *event);
/* A record that says only whose it is. */
json_t *result_record_head(const struct result *result, const char *event);
/* `leftover` says why, if the clean-up is pending. */
json_t *result_cleanup_record(const struct result *result, const struct error *leftover);

/* What any result document adds to a tool's exit code. Fails if it has no known status. */
MUST_USE bool result_exit_code(json_t *doc, enum exit_code *out, struct error *err);
