#include "run/supervise/output_filter.h"

/* Any prompt may end as a credential begins. More than this much of one always waits. */
enum { HARMLESS_PREFIX_MAX = 3 };

struct output_filter output_filter_open(const struct job *job)
{
    const struct run_resources *resources = &job->resources;
    if (job->is_installer)
        return (struct output_filter){0};
    const struct data_loss_policy *policy = &job->policy->data_loss;
    return (struct output_filter){resources->secrets.count > 0 ||
                                      policy->output != DATA_LOSS_IGNORE,
                                  &resources->delivered,
                                  {&resources->secrets, .is_watched = true},
                                  {&policy->table, policy->output}};
}

/* Returns how much of `text` had been shown already. */
static size_t add_unshown(const struct output_filter *filter, const struct buf *text,
                          struct buf *out)
{
    const size_t shown = MIN(filter->shown, text->len);
    if (shown < text->len)
        buf_add(out, text->data + shown, text->len - shown);
    return shown;
}

void output_filter_feed(struct output_filter *filter, struct bytes data, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    redactor_feed(&filter->redactor, data, &masked);
    (void)secret_filter_feed(&filter->filter, buf_bytes(&masked), &judged);
    filter->shown -= add_unshown(filter, &judged, out);
}

static void judge_last(struct secret_filter *filter, struct bytes last, struct buf *out)
{
    (void)secret_filter_feed(filter, last, out);
    (void)secret_filter_end(filter, out);
}

static struct buf copy_of(const struct buf *buf)
{
    struct buf copy = {0};
    buf_add(&copy, buf_text(buf), buf->len);
    return copy;
}

/* Only the start of a value that the program has can go on waiting. Were it so for the others, the
 * program and its reader could guess them a byte at a time. */
static void add_waiting_text(const struct output_filter *filter, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_REDACTOR struct redactor copy = filter->redactor;
    copy.held = copy_of(&filter->redactor.held);
    redactor_end(&copy, &masked);

    AUTO_REDACTOR struct redactor delivered = {filter->delivered};
    redactor_feed(&delivered, buf_bytes(&masked), out);
    if (delivered.held.len <= HARMLESS_PREFIX_MAX)
        redactor_end(&delivered, out);
}

void output_filter_hurry(struct output_filter *filter, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    AUTO_SECRET_FILTER struct secret_filter copy = filter->filter;
    copy.held = copy_of(&filter->filter.held);
    add_waiting_text(filter, &masked);
    judge_last(&copy, buf_bytes(&masked), &judged);
    (void)add_unshown(filter, &judged, out);
    filter->shown = MAX(filter->shown, judged.len);
}

void output_filter_end(struct output_filter *filter, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    redactor_end(&filter->redactor, &masked);
    judge_last(&filter->filter, buf_bytes(&masked), &judged);
    filter->shown -= add_unshown(filter, &judged, out);
}

bool output_filter_has_blocked(const struct output_filter *filter)
{
    return filter->filter.action == DATA_LOSS_BLOCK && filter->filter.count > 0;
}

void output_filter_close(struct output_filter *filter, const struct job *job, const char *stream)
{
    const struct secret_filter *secrets = &filter->filter;
    if (secrets->count > 0)
        POOL_PUSH(job->pool, &job->result->data_loss,
                  (struct data_loss){stream, secrets->first_kind, secrets->count, secrets->action});
    if (filter->redactor.has_masked)
        strings_add(job->pool, &job->result->warnings,
                    pool_printf(job->pool, "the value of a credential was masked in %s", stream));
    job->result->has_printed_credential |= filter->redactor.has_masked;
    redactor_free(&filter->redactor);
    secret_filter_free(&filter->filter);
}
