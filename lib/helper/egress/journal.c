#include "helper/egress/journal.h"

#include <pthread.h>
#include <unistd.h>

#include "helper/egress/event.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct journal_entry *open_entries;

void journal_update(struct journal_entry *entry, const struct egress_event *event)
{
    pthread_mutex_lock(&lock);
    entry->event = *event;
    if (!entry->is_open) {
        entry->is_open = true;
        entry->next = open_entries;
        open_entries = entry;
    }
    pthread_mutex_unlock(&lock);
}

static void tell(const struct egress_event *event)
{
    if (!channel_send_event(CHANNEL_FD, event))
        _exit(EXIT_HOST); /* no record, no traffic */
}

static void close_entry(struct journal_entry *entry)
{
    struct journal_entry **link = &open_entries;
    while (*link && *link != entry)
        link = &(*link)->next;
    if (*link)
        *link = entry->next;
    entry->is_open = false;
}

void journal_report(struct journal_entry *entry, const struct egress_event *event)
{
    pthread_mutex_lock(&lock);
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
    for (struct journal_entry *entry = open_entries; entry; entry = entry->next) {
        event_end(&entry->event, 0, NULL, "the run ended before the response did");
        tell(&entry->event);
    }
}
