#include "cli/mcp/worker.h"

#include "cli/mcp/report.h"
#include "contract/result/result.h"
#include "contract/seal/gate.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "state/audit.h"

/* A client that has a call ready sends it sooner, and a model takes far longer. */
enum { PRELOAD_AFTER_MS = 250 };

bool mcp_worker_open(struct pool *pool, struct mcp_protocol *protocol, struct mcp_worker *out,
                     struct error *err)
{
    *out = (struct mcp_worker){protocol, .runner = {mcp_settings_runner(pool, protocol->settings)},
                               .idle_since_ms = steady_ms()};
    return mcp_sessions_init(pool, protocol->settings, &out->sessions, err);
}

bool mcp_worker_close(struct mcp_worker *worker)
{
    runner_process_close(&worker->runner);
    return mcp_sessions_close(&worker->sessions);
}

static void answer(struct mcp_worker *worker, json_t *result)
{
    mcp_protocol_answer(worker->protocol, worker->pending, result);
    worker->pending = NULL;
    worker->idle_since_ms = steady_ms();
}

static void answer_error(struct mcp_worker *worker, const struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    answer(worker, mcp_report_text(pool_printf(&pool, "[error] %s", err->message), true));
}

static void answer_result(struct mcp_worker *worker, const json_t *result)
{
    struct buf *notice = &worker->session->notice;
    const bool is_heard = !worker->pending->is_cancelled;
    answer(worker,
           mcp_report(worker->protocol->settings, &worker->pending->call, result, notice->data));
    if (is_heard)
        buf_free(notice);
}

/* Without its inventory a session is still of use, but not without its inputs and packages. */
static void end_set_up(struct mcp_worker *worker, const json_t *result)
{
    struct mcp_protocol *protocol = worker->protocol;
    const struct request *flags = &protocol->settings->flags.request;
    const bool has_succeeded = mcp_has_succeeded(result);
    if (has_succeeded && !protocol->inventory.is_known)
        protocol->inventory = mcp_inventory_read(mcp_member(result, "stdout"));
    protocol->has_tried_inventory = true;
    worker->session->may_preload &= has_succeeded;
    worker->session->is_set_up =
        json_is_true(json_object_get(json_object_get(result, "session"), "saved")) ||
        has_succeeded || flags->inputs.count + flags->install.count == 0;
    if (!has_succeeded)
        tool_say("the session's first step failed: %s", mcp_member(result, "message").data);
    if (worker->pending && !worker->session->is_set_up)
        answer_result(worker, result);
    else if (worker->pending && worker->pending->is_cancelled)
        answer(worker, NULL);
    else if (worker->pending)
        worker->pending->has_started = false;
}

static void end_preload(const struct mcp_worker *worker, const json_t *result)
{
    if (worker->runner.kill_at_ms || !worker->runner.pid) /* a call has interrupted it */
        return;
    if (!mcp_has_succeeded(result))
        tool_say("cannot preload: %s", mcp_member(result, "message").data);
    for (struct bytes rest = mcp_member(result, "stdout"); rest.len > 0;) {
        const struct bytes line = bytes_take_line(&rest);
        tool_say("cannot preload %.*s", (int)MIN(line.len, 300), line.data);
    }
}

static void end_step(struct mcp_worker *worker, json_t *result)
{
    mcp_session_observe(worker->session, result);
    if (worker->task == TASK_SET_UP) {
        end_set_up(worker, result);
    } else if (worker->task == TASK_PRELOAD) {
        end_preload(worker, result);
    } else {
        const enum mcp_tool tool = worker->pending->call.tool;
        worker->session->has_variables |=
            (tool == TOOL_RUN_CODE || tool == TOOL_RUN_COMMAND) && doc_text(result, "started_at");
        answer_result(worker, result);
    }
    worker->task = TASK_NONE;
    worker->pending = NULL;
}

static void end_step_without_result(struct mcp_worker *worker, const struct error *why)
{
    struct result result = result_new((struct identity){0});
    result.ending = *why;
    json_auto_t *doc = result_document(&result);
    end_step(worker, doc);
}

/* As sbx-contract does. */
static void refuse(struct mcp_worker *worker, struct identity identity, const struct error *why,
                   const struct lint_report *lint)
{
    const struct mcp_settings *settings = worker->protocol->settings;
    struct result result = result_new(identity);
    result.ending = *why;
    result.policy = settings->policy.stamp;
    result.lint = why->reason == REASON_LINT ? lint : NULL;

    AUTO_POOL struct pool pool = {0};
    struct state state;
    struct error err;
    json_t *record = doc_keep(&pool, result_record(&result, "refusal"));
    if (!state_open(&pool, settings->state_path, &state, &err) ||
        !audit_append(&state, &record, 1, AUDIT_BUFFERED, &err))
        tool_say("the refusal is not in the audit log: %s", err.message);
    end_step(worker, doc_keep(&pool, result_document(&result)));
}

static void start_step(struct mcp_worker *worker, struct pool *pool, struct request request)
{
    const struct mcp_settings *settings = worker->protocol->settings;
    struct lint_report lint = {0};
    struct error err;
    json_t *contract =
        contract_seal(pool, &settings->policy, &request, &(struct seal_terms){0}, &lint, &err);
    if (!contract || (settings->key_path && !gate_sign(contract, &settings->key, &err)))
        refuse(worker, request.identity, &err, &lint);
    else if (!mcp_session_guard(&worker->sessions, worker->session, &err) ||
             !runner_process_send(&worker->runner, contract, &err))
        end_step_without_result(worker, &err);
}

static void start_set_up(struct mcp_worker *worker)
{
    AUTO_POOL struct pool pool = {0};
    worker->task = TASK_SET_UP;
    start_step(worker, &pool,
               mcp_set_up_request(&pool, worker->protocol->settings, worker->session->name));
}

static void start_preload(struct mcp_worker *worker)
{
    AUTO_POOL struct pool pool = {0};
    const struct mcp_settings *settings = worker->protocol->settings;
    const struct strings modules =
        mcp_preload_modules(&pool, settings, &worker->protocol->inventory);
    worker->session->may_preload = false;
    if (modules.count == 0)
        return;
    worker->task = TASK_PRELOAD;
    start_step(worker, &pool,
               mcp_preload_request(&pool, settings, &modules, worker->session->name));
}

static void open_session(struct mcp_worker *worker)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    const struct mcp_session *session = mcp_sessions_open(&worker->sessions, &err);
    if (!session) {
        answer_error(worker, &err);
        return;
    }
    json_t *result = mcp_report_text(
        pool_printf(&pool, "A separate session is open. To use it, give each call session: %s",
                    session->handle),
        false);
    put_text(put_object(result, "_meta"), "sbx/session", session->handle);
    answer(worker, result);
}

static void end_reset(struct mcp_worker *worker)
{
    struct error err;
    worker->task = TASK_NONE;
    if (!mcp_session_end_reset(worker->session, &err))
        answer_error(worker, &err);
    else
        answer(worker, mcp_report_text(worker->session->is_open
                                           ? "All variables, processes and files are deleted."
                                           : "The session is deleted, and its handle has ended.",
                                       false));
}

static void start_call(struct mcp_worker *worker)
{
    AUTO_POOL struct pool pool = {0};
    const struct mcp_protocol *protocol = worker->protocol;
    const struct mcp_call *call = &worker->pending->call;
    struct mcp_session *session = worker->session;
    struct error err;
    worker->pending->has_started = true;
    if (call->tool == TOOL_RESET) {
        if (mcp_session_begin_reset(&worker->sessions, session, &err))
            worker->task = TASK_RESET;
        else
            answer_error(worker, &err);
    } else if (!session->is_set_up) {
        start_set_up(worker);
    } else {
        const char *shell = mcp_has_program(&protocol->inventory, "bash") ? "bash" : "sh";
        session->may_preload = false;
        worker->task = TASK_CALL;
        start_step(worker, &pool,
                   mcp_call_request(&pool, protocol->settings, call, session->name, shell));
    }
}

static void serve(struct mcp_worker *worker, struct mcp_pending *pending)
{
    struct error err;
    worker->session = mcp_sessions_find(&worker->sessions, pending->call.handle, &err);
    worker->pending = pending->lists_tools ? NULL : pending;
    if (pending->lists_tools)
        start_set_up(worker);
    else if (pending->fault)
        answer(worker, mcp_report_text(pending->fault, true));
    else if (!worker->session)
        answer_error(worker, &err);
    else if (pending->call.opens_session)
        open_session(worker);
    else
        start_call(worker);
}

static struct mcp_session *session_to_preload(const struct mcp_worker *worker)
{
    const struct mcp_settings *settings = worker->protocol->settings;
    for (int64_t i = 0; !settings->preloads_nothing && i < settings->max_sessions; i++)
        if (worker->sessions.items[i].is_open && worker->sessions.items[i].may_preload)
            return &worker->sessions.items[i];
    return NULL;
}

/* Returns when to try again: 0 for at once. */
static int64_t start_next(struct mcp_worker *worker)
{
    struct mcp_pending *first = worker->protocol->first;
    if (first && first->lists_tools && worker->protocol->has_tried_inventory)
        return 0; /* the protocol answers it */
    if (first) {
        serve(worker, first);
        return worker->task == TASK_NONE ? 0 : INT64_MAX;
    }
    worker->session = session_to_preload(worker);
    const int64_t due_ms = worker->idle_since_ms + PRELOAD_AFTER_MS;
    if (!worker->session || steady_ms() < due_ms)
        return worker->session ? due_ms : INT64_MAX;
    if (worker->session->is_set_up)
        start_preload(worker);
    else
        start_set_up(worker);
    return 0;
}

static bool is_unwanted(const struct mcp_worker *worker)
{
    if (worker->task != TASK_PRELOAD)
        return worker->task == TASK_CALL && worker->pending->is_cancelled;
    for (const struct mcp_pending *each = worker->protocol->first; each; each = each->next)
        if (!each->lists_tools)
            return true;
    return false;
}

static void follow_runner(struct mcp_worker *worker)
{
    AUTO_POOL struct pool pool = {0};
    json_t *result;
    struct error err;
    if (!runner_process_advance(&worker->runner, &pool, &result, &err))
        return;
    if (result)
        end_step(worker, result);
    else
        end_step_without_result(worker, &err);
}

int64_t mcp_worker_advance(struct mcp_worker *worker, bool may_start,
                           struct pollfd fds[MCP_WORKER_FDS])
{
    follow_runner(worker);
    if (worker->task == TASK_RESET &&
        poll(&(struct pollfd){worker->session->cleanup.socket, POLLIN}, 1, 0) > 0)
        end_reset(worker);
    if (is_unwanted(worker))
        runner_process_interrupt(&worker->runner);

    int64_t next_ms = INT64_MAX;
    if (may_start && worker->task == TASK_NONE && runner_process_is_free(&worker->runner))
        next_ms = start_next(worker);
    fds[2] =
        (struct pollfd){worker->task == TASK_RESET ? worker->session->cleanup.socket : -1, POLLIN};
    const int64_t runner_ms = runner_process_events(&worker->runner, fds);
    return MIN(next_ms, runner_ms);
}
