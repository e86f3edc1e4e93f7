#include "helper/egress/journal.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, journal_entry) open_entries;

void journal_update(struct journal_entry *entry, const struct egress_event *event)
{
    pthread_mutex_lock(&lock);
    entry->event = *event;
    if (!entry->is_open)
        LIST_INSERT_HEAD(&open_entries, entry, link);
    entry->is_open = true;
    pthread_mutex_unlock(&lock);
}

static void tell(const struct egress_event *event)
{
    if (!channel_send_event(CHANNEL_FD, event))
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
    if (entry)
        close_entry(entry);
    tell(event);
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
        tell(&entry->event);
    }
}
