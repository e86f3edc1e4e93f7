/* Files that are kept until a time. A new sort of them is a function and a row in `shelves`. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contract/seal/contract.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "ops/reap/artifacts.h"
#include "ops/reap/pass.h"
#include "run/artifact/provenance.h"
#include "run/artifact/staging.h"
#include "state/backlog.h"

struct kept {
    int64_t until_ms; /* INT64_MAX: it is in use, or not sbx's */
    const char *execution_id;
    const char *tenant_id;
};

struct shelf {
    const char *thing;
    const char *dir;
    /* False with errno. */
    bool (*examine)(struct pool *pool, const struct reaper *reaper, const char *name,
                    const struct stat *info, struct kept *out);
    /* In its place, for what takes more than an unlink. */
    void (*reap)(const struct reaper *reaper, int dir, const char *name);
};

/* A runner checks the expiry again once it has made its marker, so it cannot slip in behind this.
 * A marker that names no expiry outlasts any contract that could have made it. A runner that is
 * behind its input may still take an expired contract. */
static bool examine_marker(struct pool *pool, const struct reaper *reaper, const char *name,
                           const struct stat *info, struct kept *out)
{
    struct run_entry run;
    if (!is_run_key(name) || info->st_nlink > 1) /* its other name is in runs/ */
        return true;
    if (!run_entry_find(pool, &reaper->state, "used", name, &run))
        return false;
    const int64_t latest_ms =
        (info->st_mtime + 1) * 1000 + contract_ttl_range.max + CONTRACT_DEFAULT_TTL_MS;
    if (!run.is_live && !(run.execution_id && backlog_holds(&reaper->state, run.expires_at_ms)))
        *out = (struct kept){run.execution_id ? run.expires_at_ms : latest_ms, run.execution_id,
                             run.tenant_id};
    return true;
}

const char *key_of_expiring(struct pool *pool, const char *name, int64_t *until_ms)
{
    char *rest;
    *until_ms = strtoll(name, &rest, 10);
    if (*until_ms <= 0 || *rest != '-' || !ends_with(rest, ".json"))
        return NULL;
    const char *key = pool_strndup(pool, rest + 1, strlen(rest + 1) - strlen(".json"));
    return is_run_key(key) ? key : NULL;
}

/* What it holds is not read. */
static bool examine_output(struct pool *pool, const struct reaper *reaper, const char *name,
                           const struct stat *info, struct kept *out)
{
    (void)info;
    int64_t until_ms;
    const char *key = key_of_expiring(pool, name, &until_ms);
    if (!key)
        return true;
    const char *tenant_id = reaper->options.tenant_id;
    const bool is_tenants =
        tenant_id && strcmp(run_key_of(tenant_id, key + RUN_KEY_DIGEST_AT).text, key) == 0;
    *out = (struct kept){until_ms, .tenant_id = is_tenants ? tenant_id : NULL};
    return true;
}

static const struct shelf shelves[] = {
    {"output", "output", examine_output},
    {.dir = DRAFTS_DIR, .reap = drafts_reap},
    {.dir = PROVENANCE_DIR, .reap = artifacts_reap},
    {"replay_marker", "used", examine_marker},
};

static void reap_file(const struct reaper *reaper, const struct shelf *shelf, int dir,
                      const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct kept kept = {INT64_MAX};
    struct stat info;
    bool ok = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
              (!S_ISREG(info.st_mode) || shelf->examine(&pool, reaper, name, &info, &kept));
    if (ok && (unix_ms() <= kept.until_ms || !is_selected(reaper, kept.tenant_id, NULL)))
        return;
    const struct reaped thing = {shelf->thing, name, GROUND_EXPIRED, kept.execution_id,
                                 kept.tenant_id};
    if (ok && reaper->options.is_dry_run)
        tell(reaper, thing, OUTCOME_DUE, NULL);
    else if (ok && unlinkat(dir, name, 0) == 0)
        tell(reaper, thing, OUTCOME_GONE, NULL);
    else if (errno != ENOENT) /* another reaper was quicker */
        tell(reaper, thing, OUTCOME_FAILED, strerror(errno));
}

void expired_reap(const struct reaper *reaper)
{
    for (const struct shelf *shelf = shelves; shelf < shelves + LEN(shelves); shelf++) {
        AUTO_DIR DIR *dir = dir_open_at(reaper->state.fd, shelf->dir);
        for (const char *name; dir && (name = dir_next(dir));)
            if (shelf->reap)
                shelf->reap(reaper, dirfd(dir), name);
            else
                reap_file(reaper, shelf, dirfd(dir), name);
        if (errno != 0 && errno != ENOENT)
            tell(reaper, (struct reaped){"folder", shelf->dir}, OUTCOME_FAILED, strerror(errno));
    }
}
