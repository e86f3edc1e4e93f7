/* Files that are kept until a time. A new kind of them is a function and a row in `directories`. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contract/seal/contract.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "run/artifact/provenance.h"
#include "run/artifact/staging.h"
#include "state/backlog.h"

/* Reports errno, unless another reaper was quicker. Returns false. */
static bool report_errno(const struct reaper *reaper, struct reaped file)
{
    return errno != ENOENT && report(reaper, file, OUTCOME_FAILED, strerror(errno));
}

static bool is_regular(const struct reaper *reaper, int dir, struct reaped file, struct stat *info)
{
    return fstatat(dir, file.name, info, AT_SYMLINK_NOFOLLOW) == 0 ? S_ISREG(info->st_mode)
                                                                   : report_errno(reaper, file);
}

static void remove_file(const struct reaper *reaper, int dir, struct reaped file)
{
    if (!is_selected(reaper, file.tenant_id, NULL))
        return;
    if (reaper->options.is_dry_run)
        report(reaper, file, OUTCOME_DUE, NULL);
    else if (unlinkat(dir, file.name, 0) == 0)
        report(reaper, file, OUTCOME_GONE, NULL);
    else
        report_errno(reaper, file);
}

/* A runner checks the expiry again once it has made its marker, so it cannot slip in behind this.
 * A marker that names no expiry outlasts any contract that could have made it. A runner that is
 * behind its input may still take an expired contract. */
static void marker_reap(const struct reaper *reaper, int dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct reaped file = {"replay_marker", name, DUE_EXPIRED};
    struct run_entry run;
    struct stat info;
    if (!is_run_key(name) || !is_regular(reaper, dir, file, &info) ||
        info.st_nlink > 1) /* its other name is in runs/ */
        return;
    if (!run_entry_find(&pool, &reaper->state, "used", name, &run)) {
        report_errno(reaper, file);
        return;
    }
    const int64_t latest_ms =
        (info.st_mtime + 1) * 1000 + contract_ttl_range.max + CONTRACT_DEFAULT_TTL_MS;
    const bool is_needed = run.execution_id ? backlog_holds(&reaper->state, run.expires_at_ms)
                                            : unix_ms() <= latest_ms;
    file.execution_id = run.execution_id;
    file.tenant_id = run.tenant_id;
    if (!run.is_live && !is_needed)
        remove_file(reaper, dir, file);
}

const char *expired_key(struct pool *pool, const char *name)
{
    char *rest;
    const int64_t until_ms = strtoll(name, &rest, 10);
    if (until_ms <= 0 || unix_ms() <= until_ms || *rest != '-' || !ends_with(rest, ".json"))
        return NULL;
    const char *key = pool_strndup(pool, rest + 1, strlen(rest + 1) - strlen(".json"));
    return is_run_key(key) ? key : NULL;
}

/* What it holds is not read. */
static void output_reap(const struct reaper *reaper, int dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct reaped file = {"output", name, DUE_EXPIRED};
    const char *key = expired_key(&pool, name);
    const char *tenant_id = reaper->options.tenant_id;
    if (!key || !is_regular(reaper, dir, file, &(struct stat){0}))
        return;
    file.tenant_id = tenant_id && run_key_is_tenants(key, tenant_id) ? tenant_id : NULL;
    remove_file(reaper, dir, file);
}

void expired_reap(const struct reaper *reaper)
{
    static const struct {
        const char *name;
        void (*reap)(const struct reaper *reaper, int dir, const char *name);
    } directories[] = {
        {"output", output_reap},
        {STAGING_DIR, staging_reap},
        {PROVENANCE_DIR, artifacts_reap},
        {"used", marker_reap},
    };
    for (size_t i = 0; i < LEN(directories); i++) {
        AUTO_DIR DIR *dir = dir_open_at(reaper->state.fd, directories[i].name);
        for (const char *name; dir && (name = dir_next(dir));)
            directories[i].reap(reaper, dirfd(dir), name);
        if (errno != 0)
            report_errno(reaper, (struct reaped){"folder", directories[i].name});
    }
}
