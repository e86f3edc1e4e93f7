#include "run/supervise/report.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "run/supervise/clip.h"
#include "run/supervise/output_filter.h"
#include "run/supervise/traceback.h"

enum {
    /* A live interpreter cuts a text of more than 64Ki itself, before any masking. This is well
     * below that, so the halves of a secret that it has cut are in the part that is left out. */
    TEXT_MAX = 48 * 1024,
    NAME_MAX_BYTES = 256,
    ERRORS_SEARCHED = 2 * 1024 * 1024,
};

/* How many bytes a live interpreter says that it took out of the middle, less its own line. */
static int64_t cut_by_interpreter(struct bytes text)
{
    enum { REACH = 64, DIGITS_MAX = 15 };
    static const char after[] = " bytes left out]\n";
    if (text.len <= TEXT_MAX)
        return 0;
    const char *end =
        memmem(text.data + text.len / 2 - REACH, 2 * (size_t)REACH, after, strlen(after));
    const char *digits = end;
    while (digits && end - digits < DIGITS_MAX && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits == end || memcmp(digits - 2, "\n[", 2) != 0)
        return 0;
    return MAX(strtoll(digits, NULL, 10) - (end + strlen(after) - (digits - 2)), 0);
}

/* Never absent. Returns whether it had to be cut. */
static bool keep_bounded(const struct job *job, struct bytes text, size_t max, struct bytes *out)
{
    AUTO_BUF struct buf repaired = {0};
    AUTO_CLIP struct clip clip = clip_open(max, NULL);
    AUTO_BUF struct buf kept = {0};
    text_add_repaired(&repaired, text);
    clip_add(&clip, buf_bytes(&repaired));
    if (job->request.is_live)
        clip.total += cut_by_interpreter(text);
    clip_write(&clip, max, &kept);
    *out = buf_keep(&kept, job->pool);
    return repaired.len > max;
}

static size_t text_max(const struct job *job)
{
    return (size_t)MIN(job->request.limits.of[LIMIT_OUTPUT], TEXT_MAX);
}

static void keep_exception(const struct job *job, const struct exception *whole)
{
    struct exception *kept = &job->result->exception;
    (void)keep_bounded(job, whole->name, NAME_MAX_BYTES, &kept->name);
    (void)keep_bounded(job, whole->message, text_max(job), &kept->message);
    (void)keep_bounded(job, whole->traceback, text_max(job), &kept->traceback);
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
        result->is_truncated |=
            keep_bounded(job, filtered(&pool, &filter, value), text_max(job), &result->value);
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
