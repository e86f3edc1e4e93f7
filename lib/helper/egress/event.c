#include "helper/egress/event.h"

#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include "core/base/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, journal_entry) open_entries;

bool event_has_ended(const struct egress_event *event)
{
    return *event->detail != '\0';
}

void event_end(struct egress_event *event, enum http_status status, const char *rule,
               const char *format, ...)
{
    if (event_has_ended(event))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail, sizeof event->detail, format, args);
    va_end(args);
    if (!event->status)
        event->status = (int)status;
    if (rule) {
        event->is_allowed = false;
        SET_TEXT(event->rule, rule);
    }
}

void event_blame_capability(struct egress_event *event, const char *field)
{
    if (!event_has_ended(event))
        snprintf(event->field, sizeof event->field, "capabilities.%s.%s", event->capability, field);
}

void journal_update(struct journal_entry *entry, const struct egress_event *event)
{
    pthread_mutex_lock(&lock);
    entry->event = *event;
    if (!entry->is_open) {
        LIST_INSERT_HEAD(&open_entries, entry, link);
        entry->opened_at_ms = unix_ms();
    }
    entry->is_open = true;
    pthread_mutex_unlock(&lock);
}

static void tell(const struct journal_entry *entry, struct egress_event event)
{
    if (entry && entry->is_open)
        event.began_at_ms = entry->opened_at_ms;
    event.began_at_ms = event.began_at_ms ?: unix_ms();
    if (!channel_send_event(CHANNEL_FD, &event))
        _exit(EXIT_HOST); /* no record, no traffic */
}

static void close_entry(struct journal_entry *entry)
{
    if (entry->is_open)
        LIST_REMOVE(entry, link);
    entry->is_open = false;
}

void journal_report(struct journal_entry *entry, const struct egress_event *event)
{
    pthread_mutex_lock(&lock);
    tell(entry, *event);
    if (entry)
        close_entry(entry);
    pthread_mutex_unlock(&lock);
}

void journal_withdraw(struct journal_entry *entry)
{
    pthread_mutex_lock(&lock);
    close_entry(entry);
    pthread_mutex_unlock(&lock);
}

void journal_close(void)
{
    pthread_mutex_lock(&lock);
    for (struct journal_entry *entry = LIST_FIRST(&open_entries); entry;
         entry = LIST_NEXT(entry, link)) {
        event_end(&entry->event, 0, NULL, "the run ended before the response did");
        tell(entry, entry->event);
    }
}
