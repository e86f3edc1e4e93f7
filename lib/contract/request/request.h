/* A request, typed. sbx-contract(5) describes the fields. Zero always means "not said". */
#pragma once

#include "contract/request/artifact_rules.h"
#include "contract/request/manifest.h"

enum { IDENTITY_TEXT_MAX = 256 };

struct identity {
    const char *execution_id;
    const char *tenant_id;
    const char *subject;
    const char *trace_id;
    const char *traceparent;
    struct pairs labels;
};

enum network { NETWORK_DENY = 1, NETWORK_CAPABILITIES, NETWORK_END };
enum filesystem { FILESYSTEM_WORKSPACE_ONLY = 1, FILESYSTEM_END };
enum packages { PACKAGES_NONE = 1, PACKAGES_MIRROR_ONLY, PACKAGES_END };

extern const struct range gpus_range;

struct request {
    struct identity identity;

    const char *language;
    struct bytes code; /* moves into `files` when the request is completed */
    const char *entrypoint;
    const char *first_operand; /* the entrypoint, if nothing else says what to run */
    struct strings command;
    struct strings args;
    bool has_proposed_args; /* which must never become a command */
    struct files files;
    struct files inputs;
    bool has_dir; /* --dir gave the files; no document says this */
    struct bytes standard_input;
    struct pairs env;

    struct limits limits;
    struct strings capabilities;
    enum effect effect;
    enum risk risk;
    enum network network;
    enum filesystem filesystem;
    enum packages packages;
    struct artifact_rules artifacts;

    struct strings install;
    struct strings waive;
    const char *session;
    bool is_live;             /* a step in the sandbox and the interpreters that `session` keeps */
    const char *from_session; /* it starts from that session's files, and changes nothing there */
    bool truncates_output;    /* output past the limit is cut in the middle, and ends nothing */
    enum arch arch;
    int64_t gpus;
};

/* `out` borrows from `doc`. */
MUST_USE bool request_read(struct pool *pool, json_t *doc, struct request *out, struct error *err);

/* What requests and contracts have in common; `own_fields` are the document's other members. */
MUST_USE bool request_read_fields(const struct doc_reader *reader, const struct node *doc,
                                  enum request_form form, struct doc_fields own_fields,
                                  struct request *out);
void request_put_fields(json_t *doc, const struct request *request, enum request_form form);
/* What request_read takes back, of a complete request. What it does not say is left out. */
json_t *request_document(const struct request *request);

/* Settles what runs and in which language, fills in the identity, and checks all that needs no
 * authority. A complete request passes through unchanged. */
MUST_USE bool request_complete(struct pool *pool, const struct policy *policy,
                               struct request *request, struct error *err);

/* The step of that which sets the language, and the entrypoint or the command. */
MUST_USE bool request_choose_program(struct pool *pool, const struct policy *policy,
                                     struct request *request, struct error *err);

/* The options that the entrypoint's #! line gives its interpreter, as in `#!/bin/bash -e`. None if
 * the line is for another language than `runtime`. */
struct strings entrypoint_options(struct pool *pool, const struct runtime *runtime,
                                  const struct request *request);
/* Whether `file` is code from -c or `code` that was named after its hash, and so is sbx's own and
 * not one to keep. In a session, all such code is. */
bool is_inline_code(const struct file *file);

/* The session whose files the workspace starts with, or NULL. */
const char *request_source_session(const struct request *request);

/* Puts every class of lint finding in the place of "all", so that a contract spells out what it
 * waives. Fails on a name that is no class. */
MUST_USE bool waivers_expand(struct pool *pool, struct strings *waive, struct error *err);

/* As much identity as a document gives, however wrong the rest is, for a refusal to carry. */
struct identity identity_salvage(struct pool *pool, json_t *doc);
/* All but the labels. */
void identity_put(json_t *doc, const struct identity *identity);
