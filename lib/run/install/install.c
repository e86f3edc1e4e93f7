#include "run/install/install.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "run/install/cache.h"
#include "run/install/cache_key.h"
#include "run/job/process.h"
#include "run/job/scan.h"

/* One ecosystem's packages, on their way to a job. */
struct installation {
    struct backend *backend;
    struct job *job;
    const struct capability *grant;
    int64_t asked_at_ms;

    struct package_cache cache; /* not open if there is none */
    struct cache_key key;
    const char *mountable_cache; /* its path, if this job can mount from it */

    struct package_tree tree; /* has no name unless they are in the cache */
    struct bundle bundle;     /* has no files after a hit, unless they are needed */
    struct package_origin origin;
};

static enum ecosystem ecosystem_of(const struct installation *installation)
{
    return installation->grant->mirror.ecosystem;
}

static bool is_local(const struct installation *installation)
{
    return installation->backend->highest_tier == TIER_LOCAL;
}

static bool is_scanned(const struct installation *installation)
{
    return installation->job->policy->artifacts.scanner.scans[SCANNED_PACKAGES];
}

/* A sandbox's init finds the path as root, but without the capability to pass any directory. */
static bool is_open_to_init(struct pool *pool, const char *path)
{
    for (struct stat info; geteuid() == 0 && path[1]; path = path_dirname(pool, path))
        if (stat(path, &info) != 0 || !(info.st_mode & (info.st_uid == 0 ? S_IXUSR : S_IXOTH)))
            return false;
    return true;
}

/* Nothing that is mounted leaves the workspace, as a session's files and such artifacts must. */
static bool takes_packages_out(const struct installation *installation)
{
    const struct artifact_rules *artifacts = &installation->job->request.artifacts;
    return installation->job->step ||
           (artifacts->select <= SELECT_ALL &&
            export_leads_into(&(struct export_request){.paths = artifacts->paths},
                              package_dirs[ecosystem_of(installation)]));
}

static const char *mountable_cache(const struct installation *installation)
{
    const struct job *job = installation->job;
    if (!is_local(installation) || takes_packages_out(installation))
        return NULL;
    const char *path =
        path_resolve(job->pool, path_join(job->pool, job->record->state->path, PACKAGE_CACHE_DIR));
    struct statvfs disk;
    if (path && is_open_to_init(job->pool, path) && fstatvfs(installation->cache.fd, &disk) == 0 &&
        !(disk.f_flag & ST_NOEXEC))
        return path;
    job_warn(job, "the packages were copied, which is slower, since the state directory is mounted "
                  "noexec or lies in another user's private directory");
    return NULL;
}

static void warn_not_cached(const struct installation *installation, const char *why)
{
    const struct job *job = installation->job;
    job_warn(job, pool_printf(job->pool, "the %s packages were not cached: %s",
                              ecosystem_names[ecosystem_of(installation)], why));
}

static bool open_cache(struct installation *installation)
{
    struct job *job = installation->job;
    if (job->policy->package_cache.max_bytes == 0 || !job->record)
        return true;
    if (!cache_open(job->pool, job->record->state, true, &installation->cache)) {
        warn_not_cached(installation, strerror(errno));
        return true;
    }
    installation->mountable_cache = mountable_cache(installation);
    return cache_key_make(installation->backend, job, installation->grant, &installation->key,
                          &job->result->ending);
}

static bool is_fresh(const struct installation *installation, const struct package_tree *tree,
                     int64_t resolved_at_ms)
{
    const struct job *job = installation->job;
    const struct package_cache_policy *policy = &job->policy->package_cache;
    const int64_t age_ms = installation->asked_at_ms - resolved_at_ms;
    return resolved_at_ms <= unix_ms() && age_ms < policy->ttl_ms &&
           (age_ms < policy->resolution_ttl_ms ||
            is_pinned(job->pool, &job->authority->packages, &tree->installed));
}

/* If not, the installer may find versions that are, or else says what is wrong. */
static bool is_allowed(const struct installation *installation, const struct package_tree *tree)
{
    const struct mirror *mirror = &installation->grant->mirror;
    for (size_t i = 0; i < tree->installed.count; i++)
        if (!mirror_allows(installation->job->pool, mirror, tree->installed.items[i].name))
            return false;
    return tree->file_bytes <= mirror->max_bytes;
}

static bool read_if_needed(struct installation *installation, const struct package_tree *tree)
{
    const bool is_mounted = installation->mountable_cache != NULL;
    if ((is_mounted && !is_scanned(installation)) ||
        tree_read(installation->job->pool, tree, is_mounted, &installation->bundle.files))
        return true;
    if (errno == EBADMSG)
        cache_mark_damaged(tree);
    return false;
}

static bool take_from_cache(struct installation *installation)
{
    struct package_tree tree;
    int64_t resolved_at_ms;
    if (!cache_find(&installation->cache, &installation->key.request, &tree, &resolved_at_ms))
        return false;
    if (!is_fresh(installation, &tree, resolved_at_ms) || !is_allowed(installation, &tree) ||
        !read_if_needed(installation, &tree)) {
        cache_release(&tree);
        return false;
    }
    installation->tree = tree;
    installation->bundle.installed = tree.installed;
    installation->origin = (struct package_origin){resolved_at_ms, .is_cache_hit = true};
    return true;
}

/* The run does not depend on it, so it gets only a part of the time that is left. */
static void put_in_cache(struct installation *installation)
{
    const struct job *job = installation->job;
    const struct package_cache_policy *policy = &job->policy->package_cache;
    const struct cache_addition addition = {
        .request = installation->key.request,
        .tree = cache_key_of_tree(&installation->key, &installation->bundle),
        .files = &installation->bundle.files,
        .max_bytes = policy->max_bytes,
        .deadline_ms = (steady_ms() + start_deadline_ms(job)) / 2,
    };
    struct package_tree tree = {.tenant_id = job->request.identity.tenant_id,
                                .ecosystem = ecosystem_of(installation),
                                .ttl_ms = policy->ttl_ms};
    tree_measure(&tree, &installation->bundle);
    struct error err;
    if (cache_store(&installation->cache, &addition, &tree, &err))
        installation->tree = tree;
    else
        warn_not_cached(installation, err.message);
}

static bool scan(const struct installation *installation)
{
    const struct job *job = installation->job;
    return scan_packages(job, &installation->bundle.files, &job->result->ending);
}

static bool download(struct installation *installation)
{
    const bool has_cache = installation->cache.fd >= 0;
    if (!installer_run(installation->backend, installation->job, installation->grant,
                       has_cache && is_local(installation), &installation->bundle) ||
        !scan(installation))
        return false;
    installation->origin = (struct package_origin){unix_ms()};
    if (has_cache && installation->bundle.may_be_partial)
        warn_not_cached(installation,
                        ecosystem_of(installation) == ECOSYSTEM_NPM
                            ? "a download failed, so an optional package may be missing"
                            : "a download failed, so a package may be an older version");
    else if (has_cache)
        put_in_cache(installation);
    return true;
}

/* Of the runs that miss together, one downloads and the others wait. If it leaves nothing in the
 * cache, they do not wait for each other as well. */
static bool obtain(struct installation *installation)
{
    const struct package_cache *cache = &installation->cache;
    const struct sha256 *request = &installation->key.request;
    if (cache->fd < 0)
        return download(installation);
    if (take_from_cache(installation))
        return scan(installation);
    AUTO_FD int lock = cache_lock(cache, request, 0);
    if (lock < 0) {
        lock = cache_lock(cache, request, start_deadline_ms(installation->job));
        fd_close(&lock);
    }
    if (start_is_called_off(installation->job))
        return false;
    return take_from_cache(installation) ? scan(installation) : download(installation);
}

static void add_to_view(struct job *job, struct view_entry entry)
{
    struct view **view = &job->resources.package_view;
    if (!*view)
        *view = pool_alloc(job->pool, 1, sizeof **view);
    POOL_PUSH(job->pool, *view, entry);
}

static void mount_tree(const struct installation *installation)
{
    struct job *job = installation->job;
    const enum ecosystem ecosystem = ecosystem_of(installation);
    const char *source = pool_printf(job->pool, "%s/%s/%s", installation->mountable_cache,
                                     installation->tree.name, package_dirs[ecosystem]);
    add_to_view(job, (struct view_entry){VIEW_BIND, process_package_dir(job, ecosystem), source});
    for (size_t i = 0; ecosystem == ECOSYSTEM_NPM && i < LEN(npm_scratch_names); i++)
        add_to_view(job, (struct view_entry){VIEW_DIR, path_join(job->pool, NPM_SCRATCH_DIR,
                                                                 npm_scratch_names[i])});
}

/* Without bytecode, which would take memory for each module that is never imported. */
static void copy_files(const struct installation *installation)
{
    struct job *job = installation->job;
    const struct files *files = &installation->bundle.files;
    struct files all = files_concat(job->pool, &job->request.files, &(struct files){0});
    for (size_t i = 0; i < files->count; i++)
        if (!is_bytecode(files->items[i].path))
            POOL_PUSH(job->pool, &all, files->items[i]);
    job->request.files = all;
    const enum ecosystem ecosystem = ecosystem_of(installation);
    if (workdir_grant(job->authority))
        add_to_view(job, (struct view_entry){
                             VIEW_LINK, process_package_dir(job, ecosystem),
                             path_join(job->pool, JAIL_WORKSPACE, package_dirs[ecosystem])});
}

static void deliver(struct installation *installation)
{
    struct job *job = installation->job;
    const enum ecosystem ecosystem = ecosystem_of(installation);
    installation->origin.is_mounted = installation->tree.name && installation->mountable_cache;
    if (installation->origin.is_mounted)
        mount_tree(installation);
    else
        copy_files(installation);
    process_add_package_paths(job, ecosystem);

    const struct installed_list *installed = &installation->bundle.installed;
    for (size_t i = 0; i < installed->count; i++)
        POOL_PUSH(job->pool, &job->result->installed, installed->items[i]);
    job->result->package_origins[ecosystem] = installation->origin;
}

static bool is_needed(const struct authority *authority, const struct capability *grant)
{
    for (size_t i = 0; grant->kind == CAPABILITY_MIRROR && i < authority->packages.count; i++)
        if (authority->packages.items[i].ecosystem == grant->mirror.ecosystem)
            return true;
    return false;
}

bool install_packages(struct backend *backend, struct job *job)
{
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *grant = &job->authority->grants.items[i];
        if (!is_needed(job->authority, grant))
            continue;
        struct installation installation = {backend, job, grant, unix_ms(), .cache.fd = -1};
        if (!open_cache(&installation) || !obtain(&installation)) {
            job->result->installed.count = 0;
            return fail_in(&job->result->ending, "installing %s packages",
                           ecosystem_names[grant->mirror.ecosystem]);
        }
        deliver(&installation);
    }
    return true;
}
