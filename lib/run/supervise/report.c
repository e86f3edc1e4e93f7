#include "run/supervise/report.h"

#include <signal.h>

#include "run/supervise/clip.h"
#include "run/supervise/output_filter.h"
#include "run/supervise/traceback.h"

enum {
    VALUE_MAX = 1024 * 1024,
    NAME_MAX_BYTES = 256,
    EXCEPTION_TEXT_MAX = 64 * 1024,
    ERRORS_SEARCHED = 2 * 1024 * 1024,
};

static size_t within_output_limit(const struct job *job, size_t max)
{
    return MIN((size_t)job->request.limits.of[LIMIT_OUTPUT], max);
}

/* Never absent. Returns whether it had to be cut. */
static bool keep_bounded(struct pool *pool, struct bytes text, size_t max, struct bytes *out)
{
    AUTO_BUF struct buf repaired = {0};
    AUTO_CLIP struct clip clip = clip_open(max, NULL);
    AUTO_BUF struct buf kept = {0};
    text_add_repaired(&repaired, text);
    clip_add(&clip, buf_bytes(&repaired));
    clip_write(&clip, max, &kept);
    *out = (struct bytes){pool_strndup(pool, buf_text(&kept), kept.len), kept.len};
    return repaired.len > max;
}

static void keep_exception(const struct job *job, const struct exception *whole)
{
    struct exception *kept = &job->result->exception;
    const size_t max = within_output_limit(job, EXCEPTION_TEXT_MAX);
    (void)keep_bounded(job->pool, whole->name, NAME_MAX_BYTES, &kept->name);
    (void)keep_bounded(job->pool, whole->message, max, &kept->message);
    (void)keep_bounded(job->pool, whole->traceback, max, &kept->traceback);
}

static struct bytes filtered(struct pool *pool, struct output_filter *filter, struct bytes text)
{
    if (!filter->is_needed || text.len == 0)
        return text;
    AUTO_BUF struct buf out = {0};
    output_filter_feed(filter, text, &out);
    output_filter_end(filter, &out);
    return buf_keep(&out, pool);
}

static void close_filter(struct output_filter *filter, const struct job *job, const char *field)
{
    struct result *result = job->result;
    result->is_truncated |= output_filter_has_blocked(filter);
    if (output_filter_has_blocked(filter) && reason_status(result->ending.reason) == STATUS_FAILED)
        error_set(&result->ending, REASON_DATA_LOSS,
                  "the step's %s was cut, because it holds sensitive data (%s) and the policy's "
                  "data_loss.output is block",
                  field, filter->filter.first_kind);
    output_filter_close(filter, job, field);
}

void report_take(const struct job *job, struct bytes value, struct bytes name, struct bytes message,
                 struct bytes traceback)
{
    AUTO_POOL struct pool pool = {0};
    struct result *result = job->result;
    if (value.data) {
        struct output_filter filter = output_filter_open(job);
        result->is_truncated |= keep_bounded(job->pool, filtered(&pool, &filter, value),
                                             within_output_limit(job, VALUE_MAX), &result->value);
        close_filter(&filter, job, "value");
    }
    if (name.data) {
        struct output_filter filter = output_filter_open(job);
        struct exception whole = {filtered(&pool, &filter, name)};
        whole.message = filtered(&pool, &filter, message);
        whole.traceback = filtered(&pool, &filter, traceback);
        keep_exception(job, &whole);
        close_filter(&filter, job, "exception");
    }
}

size_t report_errors_wanted(const struct job *job)
{
    const bool is_python = job->authority->runtime->front_end == LINT_PYTHON;
    return is_python && job->request.entrypoint && !job->request.is_live && !job->is_installer
               ? ERRORS_SEARCHED
               : 0;
}

void report_take_errors(const struct job *job, struct bytes errors)
{
    const struct result *result = job->result;
    if (errors.len == 0 || result_status(result) != STATUS_FAILED ||
        (result->exit_code != 1 && result->signal != SIGINT))
        return;
    AUTO_POOL struct pool pool = {0};
    const struct exception found = traceback_find(&pool, errors, job->request.entrypoint);
    if (found.name.data)
        keep_exception(job, &found);
}
