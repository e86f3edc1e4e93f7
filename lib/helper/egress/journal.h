/* Telling the runner of each request once, even of one that the end of the run cuts off. */
#pragma once

#include "helper/egress/protocol.h"

struct journal_entry {
    struct egress_event event;
    bool is_open;
    struct journal_entry *next;
};

/* Keeps `event` as what to tell if the request never ends. `entry` starts zeroed. */
void journal_update(struct journal_entry *entry, const struct egress_event *event);
/* Tells the runner, and closes `entry`, which need not be open. */
void journal_report(struct journal_entry *entry, const struct egress_event *event);
/* Closes `entry`, which need not be open, and tells nothing. */
void journal_withdraw(struct journal_entry *entry);

/* Reports what is open. From then on every other call blocks, so nothing goes on unrecorded. */
void journal_close(void);
