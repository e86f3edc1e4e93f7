/* What sbx-audit does with one log. */
#include <inttypes.h>

#include "cli/audit/command.h"
#include "core/os/cancel.h"
#include "ops/audit/archive.h"
#include "ops/audit/merge.h"
#include "ops/audit/prune.h"
#include "ops/audit/retained.h"
#include "ops/audit/verify.h"
#include "state/audit_access.h"

enum exit_code audit_failure(const struct error *err)
{
    tool_say("%s", err->message);
    return status_exit_code(reason_status(err->reason), err->reason);
}

static void say(const char *message)
{
    tool_say("%s", message);
}

static enum exit_code send_head(struct pool *pool, const struct query *query)
{
    const struct state *state = &query->log->state;
    struct audit_origin origin;
    struct error err;
    if (!(query->log->is_archive ? audit_origin_require(pool, state, &origin, &err)
                                 : audit_read_head(state, &origin.last, &err)))
        return audit_failure(&err);
    frame_send(query->out, FRAME_ANSWER, 0,
               bytes_of(pool_printf(pool, "%s\n", audit_link_format(&origin.last).text)));
    return EXIT_WELL;
}

static enum exit_code verify(struct pool *pool, const struct query *query, const char *head)
{
    struct audit_link kept;
    struct error err;
    json_t *doc =
        verify_log(pool, &query->log->state, audit_link_parse(head, &kept) ? &kept : NULL, &err);
    if (!doc)
        return audit_failure(&err);
    query_send(query, 0, doc);
    return json_is_true(json_object_get(doc, "ok")) ? EXIT_WELL : EXIT_CODE_FAILED;
}

static enum exit_code send_contract(struct pool *pool, const struct query *query, const char *id)
{
    struct strings others = {0};
    struct error err;
    const json_t *contract = retained_contract_read(pool, &query->log->state,
                                                    query->filter.tenant_id, id, &others, &err);
    if (!contract)
        return audit_failure(&err);
    for (size_t i = 0; i < others.count; i++)
        tool_say("this is the latest contract with that id; an earlier one is %s", others.items[i]);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, contract);
    frame_send(query->out, FRAME_ANSWER, 0, buf_bytes(&line));
    return EXIT_WELL;
}

static enum exit_code prune(struct pool *pool, const struct audit_command *command,
                            const struct query *query, const struct state *archive)
{
    const struct prune_request request = {&query->log->state, archive, command->prune_before_ms,
                                          command->accepts_damage};
    bool is_damaged;
    struct error err;
    json_t *doc = prune_log(pool, &request, &is_damaged, &err);
    if (!doc) {
        const enum exit_code code = audit_failure(&err);
        return is_damaged ? EXIT_CODE_FAILED : code;
    }
    query_send(query, 0, doc);
    return EXIT_WELL;
}

static enum exit_code list(struct query *query)
{
    struct error err;
    if (((query->follows || query->cursor) && !cancel_install(query->out->fd, &err)) ||
        !query_answer(query, &err))
        return audit_failure(&err);
    if (query->damaged_lines > 0)
        tool_say("left out %" PRId64 " damaged lines of %s; --verify says where they are",
                 query->damaged_lines, query->log->state.path);
    return EXIT_WELL;
}

static bool needs_more_than_records(enum query_kind kind)
{
    return kind != QUERY_RECORDS && kind != QUERY_ALERTS && kind != QUERY_METRICS &&
           kind != QUERY_HEAD && kind != QUERY_VERIFY;
}

static bool check_access(const struct query *query, struct error *err)
{
    const struct log *log = query->log;
    return log->is_own || !needs_more_than_records(query->kind) ||
           fail(err, REASON_STATE,
                "%s %s, so only its records can be read: as a list, or with --alerts, --metrics, "
                "--head or --verify",
                log->state.path, log->is_archive ? "is an archive" : "belongs to another user");
}

enum exit_code audit_command_serve(const void *context, size_t index, struct frame_writer *out)
{
    const struct audit_command *command = context;
    const char *path = command->logs.items[index];
    AUTO_POOL struct pool pool = {0};
    struct log log;
    struct state archive;
    struct error err;
    struct query query = command->query;
    query.log = &log;
    query.out = out;
    query.warn = say;
    if ((query.kind == QUERY_PRUNE &&
         !archive_prepare(&pool, command->archive, path, &archive, &err)) ||
        !log_open(&pool, path, &log, &err) || !check_access(&query, &err))
        return audit_failure(&err);
    merge_follow_parent(out);
    switch (query.kind) {
    case QUERY_HEAD:
        return send_head(&pool, &query);
    case QUERY_VERIFY:
        return verify(&pool, &query, command->heads.count ? command->heads.items[index] : NULL);
    case QUERY_CONTRACT:
        return send_contract(&pool, &query, command->contract_id);
    case QUERY_PRUNE:
        return prune(&pool, command, &query, &archive);
    case QUERY_SHARE:
    case QUERY_UNSHARE:
        return audit_share(&log.state, command->group, &err) ? EXIT_WELL : audit_failure(&err);
    default:
        return list(&query);
    }
}
