#include "run/lifecycle/output_filter.h"

/* Any prompt may end as a credential begins. More than this much of one always waits. */
enum { HARMLESS_PREFIX_MAX = 3 };

struct screen screen_open(const struct job *job)
{
    const struct provisions *provisions = &job->provisions;
    if (!job->policy || provisions->is_installer)
        return (struct screen){0};
    const struct data_loss_policy *policy = &job->policy->data_loss;
    return (struct screen){provisions->secrets.count > 0 || policy->output != DATA_LOSS_IGNORE,
                           &provisions->delivered,
                           {&provisions->secrets, .is_watched = true},
                           {&policy->table, policy->output}};
}

/* Returns how much of `text` had been shown already. */
static size_t add_unshown(const struct screen *screen, const struct buf *text, struct buf *out)
{
    const size_t shown = MIN(screen->shown, text->len);
    if (shown < text->len)
        buf_add(out, text->data + shown, text->len - shown);
    return shown;
}

void screen_feed(struct screen *screen, struct bytes data, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    redactor_feed(&screen->redactor, data, &masked);
    (void)secret_filter_feed(&screen->filter, buf_bytes(&masked), &judged);
    screen->shown -= add_unshown(screen, &judged, out);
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
static void add_waiting_text(const struct screen *screen, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_REDACTOR struct redactor copy = screen->redactor;
    copy.held = copy_of(&screen->redactor.held);
    redactor_end(&copy, &masked);

    AUTO_REDACTOR struct redactor delivered = {screen->delivered};
    redactor_feed(&delivered, buf_bytes(&masked), out);
    if (delivered.held.len <= HARMLESS_PREFIX_MAX)
        redactor_end(&delivered, out);
}

void screen_hurry(struct screen *screen, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    AUTO_SECRET_FILTER struct secret_filter copy = screen->filter;
    copy.held = copy_of(&screen->filter.held);
    add_waiting_text(screen, &masked);
    judge_last(&copy, buf_bytes(&masked), &judged);
    (void)add_unshown(screen, &judged, out);
    screen->shown = MAX(screen->shown, judged.len);
}

void screen_end(struct screen *screen, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    AUTO_BUF struct buf judged = {0};
    redactor_end(&screen->redactor, &masked);
    judge_last(&screen->filter, buf_bytes(&masked), &judged);
    screen->shown -= add_unshown(screen, &judged, out);
}

bool screen_has_blocked(const struct screen *screen)
{
    return screen->filter.action == DATA_LOSS_BLOCK && screen->filter.count > 0;
}

void screen_close(struct screen *screen, const struct job *job, const char *stream)
{
    const struct secret_filter *filter = &screen->filter;
    if (filter->count > 0)
        POOL_PUSH(job->pool, &job->result->data_loss,
                  (struct data_loss){stream, filter->first_kind, filter->count, filter->action});
    if (screen->redactor.has_masked)
        strings_add(job->pool, &job->result->warnings,
                    pool_printf(job->pool, "the value of a credential was masked in %s", stream));
    job->result->has_printed_credential |= screen->redactor.has_masked;
    redactor_free(&screen->redactor);
    secret_filter_free(&screen->filter);
}
