/* What sbx-audit was asked to do. */
#pragma once

#include "cli/options.h"
#include "ops/audit/query.h"

struct audit_command {
    struct pool *pool;
    struct query query; /* without its log */
    struct strings logs;
    struct strings heads; /* none, or one for each log */
    const char *cursor_path;
    const char *contract_id;
    const char *group;
    const char *archive;
    int64_t prune_before_ms;
    bool accepts_damage;
};

/* Set `pool` first. */
enum cli_outcome audit_command_parse(struct audit_command *command, int argc, char *const argv[]);

/* Does the command at `context` for one log, in a process of its own; see ops/audit/merge.h. */
enum exit_code audit_command_serve(const void *context, size_t index, struct frame_writer *out);

/* Prints the error, and gives its exit code. */
enum exit_code audit_failure(const struct error *err);
