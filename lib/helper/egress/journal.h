/* Telling the runner of each request once, even of one that the end of the run cuts off. */
#pragma once

#include <sys/queue.h>

#include "helper/egress/event.h"

struct journal_entry {
    struct egress_event event;
    bool is_open;
    LIST_ENTRY(journal_entry) link;
};

/* Keeps `event` as what to tell if the request never ends. `entry` starts zeroed. */
void journal_update(struct journal_entry *entry, const struct egress_event *event);
/* Tells the runner, and closes `entry` unless that is NULL. */
void journal_report(struct journal_entry *entry, const struct egress_event *event);
/* Closes `entry`, which need not be open, and tells nothing. */
void journal_withdraw(struct journal_entry *entry);

/* Reports what is open. From then on every other call blocks, so nothing goes on unrecorded. */
void journal_close(void);
