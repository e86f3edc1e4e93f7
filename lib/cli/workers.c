/* Sees each document of the scheduler's through its lifecycle, and writes the answer. */
#include "cli/workers.h"

#include <unistd.h>

#include "cli/result_file.h"
#include "contract/lint/refusal.h"
#include "contract/result/render.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"

/* With --keep-order, how much may wait for an earlier answer before no later run starts. */
#define HELD_BYTES_MAX (64 * MIB)

struct held_answer {
    struct held_answer *next;
    uint64_t position;
    struct buf text;
};

struct writer {
    const struct lifecycle *lifecycle;
    const struct stream_options *options;

    pthread_mutex_t lock;
    bool is_output_lost;
    bool is_result_unsaved;
    uint64_t written_count;
    struct held_answer *held; /* in the order of the input */
    struct held_answer *last_held;
    size_t held_bytes;
    enum exit_code exit_code;
};

static void count_write(struct writer *writer, bool ok)
{
    writer->written_count++;
    if (ok)
        return;
    writer->is_output_lost = true;
    writer->exit_code = EXIT_HOST;
    cancel_raise(CANCEL_OUTPUT_CLOSED);
}

static void hold(struct writer *writer, uint64_t position, struct buf text)
{
    bool is_last = writer->held && writer->last_held->position < position;
    struct held_answer **place = is_last ? &writer->last_held->next : &writer->held;
    while (*place && (*place)->position < position)
        place = &(*place)->next;
    struct held_answer *held = must_malloc(sizeof *held);
    *held = (struct held_answer){*place, position, text};
    *place = held;
    if (!held->next)
        writer->last_held = held;
    writer->held_bytes += text.capacity;
}

static void write_held(struct writer *writer)
{
    while (writer->held && writer->held->position == writer->written_count) {
        AUTO_FREE struct held_answer *held = writer->held;
        writer->held = held->next;
        writer->held_bytes -= held->text.capacity;
        count_write(writer, writer->is_output_lost || !held->text.len ||
                                tool_print(buf_bytes(&held->text)));
        buf_free(&held->text);
    }
}

static struct buf render(json_t *doc, enum format format)
{
    struct buf text = {0};
    json_auto_t *shown =
        doc && format == FORMAT_TEXT ? lint_refusal_for(doc, STDOUT_FILENO) : json_incref(doc);
    if (shown)
        render_document(&text, shown, format);
    return text;
}

/* `doc` is NULL where there is nothing to write. */
static void deliver(struct writer *writer, const struct task *task, json_t *doc,
                    enum exit_code exit_code)
{
    const struct stream_options *options = writer->options;
    pthread_mutex_lock(&writer->lock);
    const bool is_saved = !doc || result_file_add(options->result_fd, doc);
    writer->is_result_unsaved |= !is_saved;
    writer->exit_code = MAX(writer->exit_code, is_saved ? exit_code : EXIT_HOST);
    const uint64_t position = options->keeps_order ? task->position : writer->written_count;
    if (doc && options->format == FORMAT_JSON && position == writer->written_count)
        count_write(writer, writer->is_output_lost || doc_print_line(tool_print, doc));
    else
        hold(writer, position, render(doc, options->format));
    write_held(writer);
    if (writer->is_output_lost)
        scheduler_end_input(task->scheduler);
    scheduler_allow_only(task->scheduler, writer->held_bytes > HELD_BYTES_MAX
                                              ? writer->written_count
                                              : SCHEDULE_ANY);
    pthread_mutex_unlock(&writer->lock);
}

static void answer_task(void *context, struct task *task)
{
    struct writer *writer = context;
    const struct source_item *item = task->item;
    if (task->is_empty_operand) {
        tool_say("%s", item->err.message);
        deliver(writer, task, NULL, EXIT_USAGE);
        return;
    }
    AUTO_POOL struct pool pool = {0};
    const struct answer answer = lifecycle_answer(writer->lifecycle, &pool, item, task);
    /* A result that is passed on was explained by the tool that made it, and text explains itself.
     */
    const bool explains = answer.doc != item->doc && writer->options->format == FORMAT_JSON;
    if (explains && answer.exit_code > EXIT_CODE_FAILED)
        tool_say("%s", answer.trouble ? answer.trouble : doc_text(answer.doc, "message"));
    if (answer.aside.reason != REASON_NONE)
        tool_say("%s", answer.aside.message);
    const struct strings notes = explains ? artifact_notes(&pool, answer.doc) : (struct strings){0};
    for (size_t i = 0; i < notes.count; i++)
        tool_say("%s: %s", doc_text(answer.doc, "execution_id"), notes.items[i]);
    deliver(writer, task, answer.doc, answer.exit_code);
}

/* It tells how the service stopped. What became of each contract is in its result. */
static enum exit_code drain_exit_code(const struct writer *writer, bool has_read_all)
{
    if (!has_read_all)
        tool_say("stopped before all of the input was read; a contract with no result has not run");
    if (writer->is_output_lost || writer->is_result_unsaved)
        return EXIT_HOST;
    return cancel_cause() || !has_read_all ? EXIT_CODE_FAILED : EXIT_WELL;
}

enum exit_code workers_answer_all(const struct lifecycle *lifecycle, struct source *source,
                                  const struct stream_options *options)
{
    struct writer writer = {lifecycle, options, PTHREAD_MUTEX_INITIALIZER};
    const bool has_read_all = scheduler_run(&(const struct scheduler_options){
        .source = source,
        .watch = lifecycle->watch,
        .state = &lifecycle->state,
        .tier = lifecycle->backend->highest_tier,
        .jobs = options->jobs,
        .warm_count = options->warm_count,
        .warn = tool_say,
        .answer = answer_task,
        .context = &writer,
    });
    if (drain_has_begun())
        return drain_exit_code(&writer, has_read_all);
    /* Input was left unread, so all is not well. */
    return MAX(writer.exit_code, cancel_cause() ? EXIT_CODE_FAILED : EXIT_WELL);
}
