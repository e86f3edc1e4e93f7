/* Tells a tool of each denial of the network as it happens, long before there is a result. */
#pragma once

#include "run/job/job.h"

struct network_denial {
    const char *rule;   /* as in a result's `egress` */
    const char *host;   /* with its port where that is known and unusual; NULL: not known */
    const char *field;  /* as in a result's `denials` */
    const char *detail; /* NULL for a run that has no proxy */
};

struct network_observer {
    /* The same denial may come many times. Its texts are masked, and last only for the call. */
    void (*take)(void *context, const struct network_denial *denial);
    void *context;
};

/* For the whole process, so for a tool that runs one contract. A zeroed one removes it. */
void network_observer_set(struct network_observer observer);

void network_denial_report(const struct job *job, const struct network_denial *denial);
/* From what init has seen so far: the bits of enum monitor_denial, and the names of its lookups. */
void network_denial_report_monitored(const struct job *job, unsigned denials, const char *names);
