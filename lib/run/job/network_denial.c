#include "run/job/network_denial.h"

#include <string.h>

#include "sandbox/jail/monitor.h"

static struct network_observer current;

void network_observer_set(struct network_observer observer)
{
    current = observer;
}

/* An installer's hosts are the mirror's, and its failure has a message of its own. */
void network_denial_report(const struct job *job, const struct network_denial *denial)
{
    if (current.take && !job->is_installer)
        current.take(current.context, denial);
}

void network_denial_report_monitored(const struct job *job, unsigned denials, const char *names)
{
    if (!current.take || !(denials & (DENIED_LOOKUP | DENIED_ROUTE)))
        return;
    AUTO_POOL struct pool pool = {0};
    char *rest = pool_strdup(&pool, names);
    (void)secret_mask_all(&job->policy->data_loss.table, bytes_of(names), rest);
    for (const char *name; (name = strsep(&rest, " "));)
        if (*name)
            network_denial_report(job, &(struct network_denial){"hosts", name, "capabilities"});
    if (denials & DENIED_ROUTE)
        network_denial_report(job, &(struct network_denial){"hosts", NULL, "capabilities"});
}
