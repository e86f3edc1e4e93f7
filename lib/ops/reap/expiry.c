/* Files that are kept until a time, and the staged artifacts of runners that died. A new kind of
 * them is a function and a row in `directories`. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contract/seal/contract.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "run/artifact/provenance.h"
#include "run/artifact/staging.h"
#include "run/attach/protocol.h"
#include "state/backlog.h"
#include "state/retained_contract.h"
#include "state/waiter.h"

/* The run's key in a name of the form EXPIRY-KEY.json whose time has passed, or NULL. */
static const char *expired_key(struct pool *pool, const char *name)
{
    char *rest;
    const int64_t until_ms = strtoll(name, &rest, 10);
    if (until_ms <= 0 || unix_ms() <= until_ms || *rest != '-' || !ends_with(rest, ".json"))
        return NULL;
    const char *key = pool_strndup(pool, rest + 1, strlen(rest + 1) - strlen(".json"));
    return is_run_key(key) ? key : NULL;
}

/* Reports errno, unless another reaper was quicker. Returns false. */
static bool report_errno(const struct reaper *reaper, struct reaped file)
{
    return errno != ENOENT && report(reaper, file, OUTCOME_FAILED, strerror(errno));
}

/* There is nothing of ours at such a path, or a link now stands in its way. */
static bool is_absence(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
}

/* Never by the record's `root`, which may be a user's directory. */
static int open_tenant_dir(const struct state *state, const struct provenance *provenance)
{
    AUTO_FD int exports = dir_open(state->fd, EXPORTS_DIR, 0);
    return exports < 0 ? -1 : dir_open(exports, provenance->tenant_id, 0);
}

/* The time tells it from the same bytes that a later run put in the same place. */
static bool is_unchanged(int dir, const char *name, const struct artifact *artifact,
                         int64_t stored_at_ms)
{
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(info.st_mode) ||
        info.st_size != artifact->size || info.st_mtim.tv_sec != stored_at_ms / 1000 ||
        (info.st_mtim.tv_nsec && info.st_mtim.tv_nsec != stored_at_ms % 1000 * 1000000))
        return false;
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct sha256_stream hash;
    sha256_begin(&hash);
    char piece[64 * 1024];
    for (ssize_t count; fd >= 0 && (count = read(fd, piece, sizeof piece)) > 0;)
        sha256_add(&hash, (struct bytes){piece, (size_t)count});
    return strcmp(sha256_end(&hash).hex, artifact->sha256) == 0;
}

/* `path`, and then each directory above it, for as long as they are empty. */
static void prune(struct pool *pool, int top, const char *path)
{
    for (; strcmp(path, ".") != 0; path = path_dirname(pool, path)) {
        AUTO_FD int parent = dir_open(top, path_dirname(pool, path), 0);
        if (parent < 0 || unlinkat(parent, path_basename(path), AT_REMOVEDIR) != 0)
            return;
    }
}

/* Counts in `left` those that are someone else's by now. False with errno. */
static bool remove_exported(const struct state *state, const struct provenance *provenance,
                            size_t *left)
{
    AUTO_FD int tenant = open_tenant_dir(state, provenance);
    if (tenant < 0)
        return is_absence(errno);
    for (size_t i = 0; i < provenance->exported.count; i++) {
        AUTO_POOL struct pool pool = {0};
        const struct artifact *artifact = &provenance->exported.items[i];
        const char *path = path_join(&pool, provenance->dir, artifact->path);
        const char *name = path_basename(path);
        AUTO_FD int dir = dir_open(tenant, path_dirname(&pool, path), 0);
        if (dir < 0 && !is_absence(errno))
            return false;
        if (dir < 0)
            continue;
        if (!is_unchanged(dir, name, artifact, provenance->stored_at_ms))
            *left += faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
        else if (unlinkat(dir, name, 0) != 0 && errno != ENOENT)
            return false;
        prune(&pool, tenant, path_dirname(&pool, path));
    }
    return true;
}

/* A record that cannot be read may be a live run's. */
static bool is_live(struct pool *pool, const struct reaper *reaper, const char *key,
                    struct run_entry *run)
{
    return run_entry_find(pool, &reaper->state, "used", key, run) ? run->is_live : errno != ENOENT;
}

static void artifacts_reap(const struct reaper *reaper, int dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct reaped thing = {"artifacts", name, DUE_EXPIRED};
    struct provenance provenance;
    struct run_entry run;
    struct error err;
    const char *key = expired_key(&pool, name);
    if (!key || is_live(&pool, reaper, key, &run))
        return;
    if (!provenance_read(&pool, dir, name, &provenance, &err)) {
        if (errno != ENOENT && is_selected(reaper, run.tenant_id, NULL))
            report(reaper, thing, OUTCOME_FAILED, err.message);
        return;
    }
    if (!is_selected(reaper, provenance.tenant_id, NULL))
        return;
    thing.execution_id = provenance.execution_id;
    thing.tenant_id = provenance.tenant_id;
    const char *place = provenance.root ? pool_printf(&pool, "%s/%s/%s", provenance.root,
                                                      provenance.tenant_id, provenance.dir)
                                        : NULL;
    const char *remark = NULL;
    if (place && is_exports_dir(&reaper->state, provenance.root))
        thing.name = place;
    else if (place)
        remark = pool_printf(&pool, "the exported files in %s stay", place);
    size_t left = 0;
    if (reaper->is_dry_run)
        report(reaper, thing, OUTCOME_DUE, remark);
    else if (dir_remove(reaper->state.fd, path_join(&pool, QUARANTINE_DIR, key)) &&
             (!place || remove_exported(&reaper->state, &provenance, &left)) &&
             unlinkat(dir, name, 0) == 0)
        report(reaper, thing, OUTCOME_GONE,
               left && !remark ? pool_printf(&pool, "but for %zu that changed since", left)
                               : remark);
    else
        report_errno(reaper, thing);
}

/* The directory that was to be renamed, and the empty one that held its name. A runner begins the
 * former only once its record is whole. `remark` is set if it is not ours to remove. False with
 * errno. */
static bool remove_unpublished(struct pool *pool, const struct state *state, int dir,
                               const char *key, const char **remark)
{
    struct provenance provenance;
    if (!provenance_read(pool, dir, path_join(pool, key, STAGED_PROVENANCE), &provenance,
                         &(struct error){0}) ||
        !provenance.root)
        return true;
    if (!is_exports_dir(state, provenance.root)) {
        const char *path = pool_printf(pool, "%s/%s/%s", provenance.root, provenance.tenant_id,
                                       provenance.staging_dir);
        if (access(path, F_OK) == 0)
            *remark = pool_printf(pool, "the unfinished export in %s stays", path);
        return true;
    }
    AUTO_FD int tenant = open_tenant_dir(state, &provenance);
    if (tenant < 0)
        return is_absence(errno);
    prune(pool, tenant, provenance.dir);
    return dir_remove(tenant, provenance.staging_dir);
}

static void staging_reap(const struct reaper *reaper, int dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct run_entry run;
    if (!is_run_key(name) || is_live(&pool, reaper, name, &run) ||
        !is_selected(reaper, run.tenant_id, NULL) ||
        faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0) /* its run has just ended well */
        return;
    const struct reaped thing = {"drafts", name, DUE_ORPHANED, run.execution_id, run.tenant_id};
    const char *remark = NULL;
    if (reaper->is_dry_run)
        report(reaper, thing, OUTCOME_DUE, NULL);
    else if (remove_unpublished(&pool, &reaper->state, dir, name, &remark) && dir_remove(dir, name))
        report(reaper, thing, OUTCOME_GONE, remark);
    else
        report(reaper, thing, OUTCOME_FAILED, strerror(errno));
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
    if (reaper->is_dry_run)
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

/* What it holds is not read. */
static void retained_reap(const struct reaper *reaper, int dir, const char *name, const char *thing)
{
    AUTO_POOL struct pool pool = {0};
    struct reaped file = {thing, name, DUE_EXPIRED};
    const char *key = expired_key(&pool, name);
    const char *tenant_id = reaper->tenant_id;
    if (!key || !is_regular(reaper, dir, file, &(struct stat){0}))
        return;
    file.tenant_id = tenant_id && run_key_is_tenants(key, tenant_id) ? tenant_id : NULL;
    remove_file(reaper, dir, file);
}

static void output_reap(const struct reaper *reaper, int dir, const char *name)
{
    retained_reap(reaper, dir, name, "output");
}

static void contract_reap(const struct reaper *reaper, int dir, const char *name)
{
    retained_reap(reaper, dir, name, "contract");
}

/* It stays for as long as a runner could take a contract that it covers. */
static void order_reap(const struct reaper *reaper, int dir, const char *name)
{
    const struct reaped file = {"cancel_order", name, DUE_EXPIRED};
    const int64_t life_ms = contract_ttl_range.max + CONTRACT_DEFAULT_TTL_MS + BACKLOG_MAX_MS;
    struct stat info;
    if (is_regular(reaper, dir, file, &info) && unix_ms() > (info.st_mtime + 1) * 1000 + life_ms)
        remove_file(reaper, dir, file);
}

static void waiting_reap(const struct reaper *reaper, int dir, const char *name)
{
    if (!reaper->is_dry_run)
        waiters_remove_stale(dir, name);
}

/* The sockets of an sbx-attach that was killed as it waited. They hold nothing to report. */
static void attach_reap(const struct reaper *reaper, int dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct run_entry run;
    if (!reaper->is_dry_run && is_run_key(name) && !is_live(&pool, reaper, name, &run))
        (void)dir_remove(dir, name);
}

void reap_each(const struct reaper *reaper, const char *path,
               void (*reap_one)(const struct reaper *reaper, int dir, const char *name))
{
    AUTO_DIR DIR *dir = dir_open_at(reaper->state.fd, path);
    for (const char *name; dir && (name = dir_next(dir));)
        reap_one(reaper, dirfd(dir), name);
    if (errno != 0)
        report_errno(reaper, (struct reaped){"folder", path});
}

void expired_reap(const struct reaper *reaper)
{
    reap_each(reaper, "output", output_reap);
    reap_each(reaper, STAGING_DIR, staging_reap);
    reap_each(reaper, PROVENANCE_DIR, artifacts_reap);
    reap_each(reaper, "used", marker_reap);
    reap_each(reaper, CONTRACTS_DIR, contract_reap);
    reap_each(reaper, CANCELS_DIR, order_reap);
    reap_each(reaper, WAITING_DIR, waiting_reap);
    reap_each(reaper, ATTACH_DIR, attach_reap);
}
