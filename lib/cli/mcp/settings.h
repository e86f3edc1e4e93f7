/* What the operator has decided: the command line and the policy. Every step of the server gets its
 * limits and its authority from here, and nothing from a tool call. */
#pragma once

#include "cli/request_flags.h"
#include "contract/policy/watch.h"
#include "contract/seal/authority.h"
#include "core/crypto/ed25519.h"

enum mcp_language { MCP_PYTHON, MCP_JAVASCRIPT, MCP_SHELL, MCP_COMMAND, MCP_LANGUAGE_COUNT };

extern const char *const mcp_language_names[MCP_LANGUAGE_COUNT];

struct mcp_settings {
    struct request_flags flags;
    struct strings enforced; /* classes of lint that are not waived by default after all */
    struct strings preload;
    bool preloads_nothing;
    bool uses_pods;
    int64_t max_sessions;
    const char *policy_path;
    const char *state_path;
    const char *key_path;
    struct {
        const char *artifacts_dir;
        const char *kubeconfig;
        const char *context;
        const char *namespace;
    } for_runner;

    struct policy_watch *watch;
    struct policy policy; /* the tenant's outcome of the version in force */
    struct pool policy_hold;

    /* From mcp_settings_settle on. */
    struct private_key key;
    bool allows[MCP_LANGUAGE_COUNT];
    /* What a step gets in the first language that is allowed. */
    struct request sample;
    struct authority authority;
    struct pool pool; /* of all that follows from the policy */
    struct {
        struct strings waive;
        int64_t output_bytes;
    } asked; /* on the command line, before the defaults that the policy allows */
};

void mcp_settings_add_options(struct cli *cli, struct mcp_settings *settings);
MUST_USE bool mcp_settings_load_policy(struct pool *pool, struct mcp_settings *settings,
                                       struct error *err);
/* Once the policy is loaded. Fails where the options would have every call refused. */
MUST_USE bool mcp_settings_settle(struct pool *pool, struct mcp_settings *settings,
                                  struct error *err);
/* Takes up a change of the policy. If that would have every call refused, the tools stay as they
 * were described, and each call gets its refusal. */
void mcp_settings_follow(struct mcp_settings *settings);

/* A live step of that session, with no program yet, and without the inputs and the packages. */
struct request mcp_settings_request(struct pool *pool, const struct mcp_settings *settings,
                                    const char *session);
/* Gives the request a program that does nothing. */
void mcp_settings_add_no_op(struct pool *pool, const struct mcp_settings *settings,
                            struct request *request);
/* Keeps every file of the step in its sandbox. */
void mcp_export_nothing(struct request *request);

/* The most text that one result shows of a program's output or of a file. */
int64_t mcp_settings_text_max(const struct mcp_settings *settings);

/* The command lines of the runner and of sbx-reap. Both lie beside this program. */
struct strings mcp_settings_runner(struct pool *pool, const struct mcp_settings *settings);
struct strings mcp_settings_reaper(struct pool *pool, const struct mcp_settings *settings,
                                   const char *session);
