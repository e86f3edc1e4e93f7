/* Secrets by the policy's table, and the run's own credentials where packing hid them. */
#include "helper/inspect/data.h"

struct secret_watch secret_watch_begin(const struct inspected_file *file)
{
    const struct examiner *examiner = file->examination->examiner;
    const struct secret_table *table =
        data_media_type(file) ? &examiner->secrets_in_data : &examiner->secrets;
    return (struct secret_watch){file, {table, DATA_LOSS_REPORT}, {&examiner->credentials}};
}

void secret_watch_feed(struct secret_watch *watch, struct bytes data)
{
    if (*watch->file->examination->verdict.findings[HAZARD_SECRET] || watch->filter.count > 0)
        return;
    (void)secret_filter_feed(&watch->filter, data, &watch->passed);
    if (watch->redactor.literals->count > 0)
        redactor_feed(&watch->redactor, data, &watch->passed);
    watch->passed.len = 0;
}

void secret_watch_end(struct secret_watch *watch)
{
    (void)secret_filter_end(&watch->filter, &watch->passed);
    redactor_end(&watch->redactor, &watch->passed);
    if (watch->redactor.has_masked)
        file_note(watch->file, HAZARD_SECRET, "holds one of the run's credentials");
    if (watch->filter.count > 0)
        file_note(watch->file, HAZARD_SECRET, "holds %s", watch->filter.first_kind);
    secret_filter_free(&watch->filter);
    redactor_free(&watch->redactor);
    buf_free(&watch->passed);
}
