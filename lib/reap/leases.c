#include "reap/pass.h"

bool leases_reap(struct reaper *reaper, const struct run_record *record,
                 const struct run_entry *run)
{
    (void)record;
    bool ok = true;
    const char *id;
    json_t *lease;
    json_object_foreach (run->leases, id, lease)
        ok &= tell(reaper, thing_of_run(run, "credential", id), OUTCOME_FAILED,
                   "this version of sbx cannot revoke credentials");
    return ok;
}
