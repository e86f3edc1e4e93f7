/* Each worker takes a document, sees it through, and writes its answer. The caller is the first
 * worker, and another starts only when all are busy, so one contract costs no thread. */
#include "exec/workers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "contract/artifact_notes.h"
#include "contract/render.h"
#include "exec/result_file.h"
#include "lint/refusal.h"

/* With --keep-order, how much may wait for an earlier answer before the workers wait too. */
#define HELD_BYTES_MAX (64 * MIB)
/* After a cancellation, how long input that is already there still gets its answer. */
enum { DRAIN_MS = 1000 };

struct held_answer {
    struct held_answer *next;
    uint64_t turn;
    struct buf text;
};

struct crew {
    const struct lifecycle *lifecycle;
    const struct stream_options *options;
    atomic_int idle_count;
    atomic_bool is_output_lost;

    pthread_mutex_t input_lock;
    struct source *source;
    bool is_input_over;
    int64_t drain_until_ms;
    uint64_t next_turn;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t output_lock;
    pthread_cond_t turn_passed;
    uint64_t current_turn;
    struct held_answer *held; /* in order of turn */
    struct held_answer *last_held;
    size_t held_bytes;
    enum exit_code exit_code;
};

static void *work(void *crew_pointer);

static void hire_if_all_busy(struct crew *crew)
{
    if (--crew->idle_count > 0 || (int64_t)crew->thread_count + 1 >= crew->options->jobs)
        return;
    crew->idle_count++;
    if (pthread_create(&crew->threads[crew->thread_count], NULL, work, crew) == 0)
        crew->thread_count++;
    else /* fewer at once than -j allows */
        crew->idle_count--;
}

static enum source_event take(struct crew *crew, struct source_item *item, uint64_t *turn)
{
    pthread_mutex_lock(&crew->input_lock);
    if (cancel_cause() && !crew->drain_until_ms)
        crew->drain_until_ms = steady_ms() + DRAIN_MS;
    if (crew->is_output_lost || (crew->drain_until_ms && steady_ms() > crew->drain_until_ms))
        crew->is_input_over = true;
    enum source_event event = crew->is_input_over ? SOURCE_END : source_next(crew->source, item);
    crew->is_input_over = event == SOURCE_END;
    if (event == SOURCE_ITEM) {
        *turn = crew->next_turn++;
        hire_if_all_busy(crew);
    }
    pthread_mutex_unlock(&crew->input_lock);
    return event;
}

static void write_out(struct crew *crew, struct buf *text)
{
    if (!crew->is_output_lost && !tool_print(buf_bytes(text))) {
        crew->is_output_lost = true;
        crew->exit_code = EXIT_HOST;
        cancel_raise(CANCEL_OUTPUT_CLOSED);
    }
    buf_free(text);
    crew->current_turn++;
}

static void hold(struct crew *crew, uint64_t turn, struct buf text)
{
    bool is_last = crew->held && crew->last_held->turn < turn;
    struct held_answer **place = is_last ? &crew->last_held->next : &crew->held;
    while (*place && (*place)->turn < turn)
        place = &(*place)->next;
    struct held_answer *held = must_malloc(sizeof *held);
    *held = (struct held_answer){*place, turn, text};
    *place = held;
    if (!held->next)
        crew->last_held = held;
    crew->held_bytes += text.capacity;
}

static void write_held(struct crew *crew)
{
    while (crew->held && crew->held->turn == crew->current_turn) {
        AUTO_FREE struct held_answer *held = crew->held;
        crew->held = held->next;
        crew->held_bytes -= held->text.capacity;
        write_out(crew, &held->text);
    }
    pthread_cond_broadcast(&crew->turn_passed);
}

static void deliver(struct crew *crew, uint64_t turn, struct buf text)
{
    pthread_mutex_lock(&crew->output_lock);
    bool keeps_order = crew->options->keeps_order;
    while (keeps_order && turn != crew->current_turn && crew->held_bytes > HELD_BYTES_MAX)
        pthread_cond_wait(&crew->turn_passed, &crew->output_lock);
    if (keeps_order && turn != crew->current_turn) {
        hold(crew, turn, text);
    } else {
        write_out(crew, &text);
        write_held(crew);
    }
    pthread_mutex_unlock(&crew->output_lock);
}

static void raise_exit_code(struct crew *crew, enum exit_code code)
{
    pthread_mutex_lock(&crew->output_lock);
    crew->exit_code = MAX(crew->exit_code, code);
    pthread_mutex_unlock(&crew->output_lock);
}

static void answer_item(struct crew *crew, const struct source_item *item, uint64_t turn)
{
    AUTO_POOL struct pool pool = {0};
    struct answer answer = lifecycle_answer(crew->lifecycle, &pool, item);
    /* A result that is passed on was explained by the tool that made it. */
    bool is_own_trouble = answer.doc != item->doc && answer.exit_code > EXIT_CODE_FAILED;
    if (is_own_trouble && crew->options->format == FORMAT_JSON)
        tool_say("%s", answer.trouble ? answer.trouble : doc_text(answer.doc, "message"));
    if (answer.aside.reason != REASON_NONE)
        tool_say("%s", answer.aside.message);
    const struct strings notes = answer.doc != item->doc && crew->options->format == FORMAT_JSON
                                     ? artifact_notes(&pool, answer.doc)
                                     : (struct strings){0};
    for (size_t i = 0; i < notes.count; i++)
        tool_say("%s: %s", doc_text(answer.doc, "execution_id"), notes.items[i]);

    struct buf text = {0};
    json_auto_t *shown = crew->options->format == FORMAT_TEXT
                             ? lint_refusal_for(answer.doc, STDOUT_FILENO)
                             : json_incref(answer.doc);
    render_document(&text, shown, crew->options->format);
    pthread_mutex_lock(&crew->output_lock);
    bool is_saved = result_file_add(crew->options->result_fd, answer.doc);
    pthread_mutex_unlock(&crew->output_lock);
    raise_exit_code(crew, is_saved ? answer.exit_code : EXIT_HOST);
    pool_free(&pool);
    deliver(crew, turn, text);
}

static void *work(void *crew_pointer)
{
    struct crew *crew = crew_pointer;
    struct source_item item;
    uint64_t turn = 0;
    for (enum source_event event; (event = take(crew, &item, &turn)) != SOURCE_END;) {
        if (event == SOURCE_EMPTY) {
            tool_say("%s", item.err.message);
            raise_exit_code(crew, EXIT_USAGE);
        } else {
            answer_item(crew, &item, turn);
            crew->idle_count++;
        }
    }
    return NULL;
}

enum exit_code workers_answer_all(const struct lifecycle *lifecycle, struct source *source,
                                  const struct stream_options *options)
{
    AUTO_FREE pthread_t *threads = must_malloc((size_t)options->jobs * sizeof *threads);
    struct crew crew = {
        .lifecycle = lifecycle,
        .options = options,
        .idle_count = 1,
        .input_lock = PTHREAD_MUTEX_INITIALIZER,
        .source = source,
        .threads = threads,
        .output_lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_passed = PTHREAD_COND_INITIALIZER,
    };
    work(&crew);
    for (size_t i = 0; i < crew.thread_count; i++)
        pthread_join(threads[i], NULL);
    /* Input was left unread, so all is not well. */
    return MAX(crew.exit_code, cancel_cause() ? EXIT_CODE_FAILED : EXIT_WELL);
}
