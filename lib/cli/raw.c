#include "cli/raw.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/result_file.h"
#include "cli/tool.h"
#include "contract/lint/refusal.h"
#include "contract/result/render.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"

static int cancelled_exit_code(void)
{
    return RAW_EXIT_SIGNAL + (cancel_cause() > 0 ? cancel_cause() : SIGPIPE);
}

/* A writer may keep its end open, so the wait for a second document is short. */
static bool take_only_document(struct source *source, struct source_item *item)
{
    enum { SECOND_DOCUMENT_WAIT_MS = 250 };
    enum source_event event = source_next(source, item);
    if (event == SOURCE_EMPTY)
        tool_say("%s", item->err.message);
    if (event != SOURCE_ITEM)
        return false;

    struct source_item second;
    source->deadline_ms = steady_ms() + SECOND_DOCUMENT_WAIT_MS;
    if (item->doc && source_next(source, &second) != SOURCE_END) {
        json_decref(second.doc);
        json_decref(item->doc);
        item->doc = NULL;
        error_set(&item->err, REASON_BAD_INPUT,
                  "--raw takes one contract, but more input follows it");
    }
    return true;
}

/* Says why where the program's own output and exit code would not. */
static int explain(const struct answer *answer, bool is_passed_on, bool names_denial)
{
    json_auto_t *result = lint_refusal_for(answer->doc, STDERR_FILENO);
    const char *message = doc_text(result, "message");
    int status = name_index(status_names, STATUS_COUNT, doc_text(result, "status"));
    if (is_passed_on && status != STATUS_REJECTED) {
        tool_say("--raw takes a contract, but this is the result of one");
        return RAW_EXIT_SBX;
    }
    if (status == STATUS_SUCCEEDED || status == STATUS_FAILED) {
        if (names_denial && status == STATUS_FAILED &&
            json_array_size(json_object_get(result, "denials")) > 0)
            tool_say("%s", message);
        int number = (int)json_integer_value(json_object_get(result, "signal"));
        return number ? RAW_EXIT_SIGNAL + number
                      : (int)json_integer_value(json_object_get(result, "exit_code"));
    }
    if (status != STATUS_CANCELLED || cancel_cause() != CANCEL_OUTPUT_CLOSED)
        tool_say("%s: %s", status_names[status], message ? message : "no reason was given");
    if (status == STATUS_CANCELLED) /* with no cause left, it was sbx-reap */
        return cancel_cause() ? cancelled_exit_code() : RAW_EXIT_SIGNAL + SIGTERM;
    return status == STATUS_KILLED ? RAW_EXIT_LIMIT : RAW_EXIT_SBX;
}

/* Nothing else would tell of these, or of a file that was not exported. */
static void tell_of_warnings(struct pool *pool, const json_t *result)
{
    size_t i;
    const struct strings notes = artifact_notes(pool, result);
    for (i = 0; i < notes.count; i++)
        tool_say("%s", notes.items[i]);
    const json_t *warning;
    json_array_foreach (json_object_get(result, "warnings"), i, warning)
        tool_say("%s", json_string_value(warning));
    json_array_foreach (json_object_get(json_object_get(result, "lint"), "findings"), i, warning)
        if (warning_is_urgent(warning) && doc_text(warning, "path") && doc_text(warning, "message"))
            tool_say("%s:%" JSON_INTEGER_FORMAT ": %s", doc_text(warning, "path"),
                     json_integer_value(json_object_get(warning, "line")),
                     doc_text(warning, "message"));
}

int raw_answer_one(struct lifecycle lifecycle, struct source *source, int result_fd)
{
    struct source_item item;
    source->stop_fd = drain_fd();
    if (!take_only_document(source, &item))
        return cancel_cause() ? cancelled_exit_code() : drain_has_begun() ? 0 : RAW_EXIT_SBX;
    lifecycle.relay.input = source_reads_stdin(source) ? -1 : STDIN_FILENO;
    json_auto_t *result = NULL;
    return raw_answer(lifecycle, &item, result_fd, &result);
}

int raw_answer(struct lifecycle lifecycle, const struct source_item *item, int result_fd,
               json_t **result)
{
    lifecycle.relay.output = STDOUT_FILENO;
    lifecycle.relay.errors = STDERR_FILENO;
    lifecycle.relay.keeps_copy = result_fd >= 0;

    AUTO_POOL struct pool pool = {0};
    struct answer answer = lifecycle_answer(&lifecycle, &pool, item, NULL);
    *result = json_incref(answer.doc);
    int exit_code = explain(&answer, answer.doc == item->doc, !lifecycle.relay.foreground);
    if (answer.doc != item->doc) {
        tell_of_warnings(&pool, answer.doc);
        if (exit_code == 0 && answer.exit_code == EXIT_HOST)
            exit_code = RAW_EXIT_SBX;
    }
    if (answer.aside.reason != REASON_NONE)
        tool_say("%s", answer.aside.message);
    if (answer.relay_error == EPIPE || answer.relay_error == ECANCELED) {
        exit_code = cancelled_exit_code();
    } else if (answer.relay_error) {
        tool_say("cannot pass on the program's output: %s", strerror(answer.relay_error));
        exit_code = RAW_EXIT_SBX;
    }
    return result_file_add(result_fd, answer.doc) ? exit_code : RAW_EXIT_SBX;
}
