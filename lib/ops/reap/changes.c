/* Patches and commits whose time has passed, and each --apply whose process died. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "run/changes/store.h"
#include "run/changes/swap.h"

static void journal_reap(const struct reaper *reaper, int dir, const char *name)
{
    (void)dir;
    AUTO_POOL struct pool pool = {0};
    struct journal journal;
    struct error err;
    const char *outcome = NULL;
    const bool is_read = journal_adopt(&pool, &reaper->state, name, &journal, &err);
    if ((is_read && journal.fd < 0) || !is_selected(reaper, journal.tenant_id, NULL))
        return;
    const struct reaped thing = {"apply", journal.root ? journal.root : name, DUE_ORPHANED,
                                 .tenant_id = journal.tenant_id};
    if (is_read && reaper->is_dry_run)
        report(reaper, thing, OUTCOME_DUE, NULL);
    else if (is_read && journal_recover(&pool, &reaper->state, &journal, &outcome, &err))
        report(reaper, thing, OUTCOME_GONE, outcome);
    else
        report(reaper, thing, OUTCOME_FAILED, err.message);
}

static void patch_reap(const struct reaper *reaper, int dir, const char *name)
{
    char *key;
    const int64_t until_ms = strtoll(name, &key, 10);
    if (until_ms <= 0 || unix_ms() <= until_ms || *key++ != '-' || !is_run_key(key) ||
        (reaper->tenant_id && !run_key_is_tenants(key, reaper->tenant_id)))
        return;
    const struct reaped thing = {"changes", name, DUE_EXPIRED, .tenant_id = reaper->tenant_id};
    if (reaper->is_dry_run)
        report(reaper, thing, OUTCOME_DUE, NULL);
    else if (dir_remove(dir, name))
        report(reaper, thing, OUTCOME_GONE, NULL);
    else
        report(reaper, thing, OUTCOME_FAILED, strerror(errno));
}

void changes_reap(const struct reaper *reaper)
{
    reap_each(reaper, JOURNAL_DIR, journal_reap);
    reap_each(reaper, CHANGES_DIR, patch_reap);
}
