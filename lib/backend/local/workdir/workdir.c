#include "backend/local/workdir/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backend/local/workdir/parts.h"
#include "backend/local/workdir/search_cache.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "core/os/packet.h"

struct local_workdir {
    struct workdir shared;
    struct overlay overlays[OVERLAYS_MAX];
    const char *paths[OVERLAYS_MAX];
    struct files home_files;
    int socket;

    /* The search's thread has these until it writes to `done`, and the pool until it ends. */
    struct mask_request request;
    struct pool pool;
    struct mask_outcome outcome;
    struct error err;
    int done;
    pthread_t thread;
    bool has_thread;
};

/* A shell completes to a whole path, which must not quietly match nothing. */
static struct ignore_rules rules_of(struct pool *pool, const struct strings *patterns,
                                    const char *top)
{
    struct ignore_rules rules = {0};
    for (size_t i = 0; i < patterns->count; i++) {
        const char *rest = path_beneath(patterns->items[i], top);
        ignore_add_argument(pool, &rules,
                            rest && *rest ? pool_printf(pool, "/%s", rest) : patterns->items[i]);
    }
    return rules;
}

static bool add_overlay(struct local_sandbox *sandbox, const char *path, struct error *err)
{
    struct pool *pool = sandbox->base.pool;
    struct local_workdir *workdir = sandbox->workdir;
    if (!place_check(pool, path, err) || !place_in_view(pool, &sandbox->planned_view, path, err))
        return false;
    const int lower = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lower < 0)
        return fail_errno(err, REASON_BAD_INPUT, "--workdir: cannot open %s", path);
    const size_t at = workdir->shared.overlays.count++;
    workdir->overlays[at] = (struct overlay){path, fd_keep(pool, lower), -1};
    workdir->paths[at] = path;
    sandbox->jail_spec.overlays.paths = (struct names){workdir->paths, at + 1};
    return true;
}

bool workdir_plan(struct local_sandbox *sandbox, struct error *err)
{
    struct sandbox *base = &sandbox->base;
    struct pool *pool = base->pool;
    const struct data_mount *grant = workdir_grant(&base->spec.authority);
    if (!grant)
        return true;
    if (base->spec.keeps_workspace || base->spec.is_live || base->backend->warm_pool)
        return fail(err, REASON_BAD_INPUT,
                    "--workdir cannot be used with a session or a warm start");
    struct local_workdir *workdir = sandbox->workdir = pool_alloc(pool, 1, sizeof *workdir);
    *workdir = (struct local_workdir){
        .shared.overlays.items = workdir->overlays,
        .socket = -1,
        .request = {&workdir->shared, .hide = rules_of(pool, &grant->hide, grant->path),
                    .show = rules_of(pool, &grant->show, grant->path)},
        .done = -1,
    };
    sandbox->jail_spec.overlays.socket = -1;
    sandbox->jail_spec.overlays.memory_bytes = base->spec.limits.of[LIMIT_MEMORY];
    base->workdir = &workdir->shared;
    (void)clock_gettime(CLOCK_REALTIME, &workdir->shared.began);
    if (!add_overlay(sandbox, grant->path, err))
        return false;
    const char *outside = ignore_match(&workdir->request.hide, ".git", true) == MATCH_PLAIN
                              ? NULL
                              : git_dirs_find(pool, grant->path, &sandbox->planned_view,
                                              &workdir->shared, &base->warnings);
    return (!outside || add_overlay(sandbox, outside, err)) &&
           git_settings_collect(pool, &workdir->shared, &workdir->home_files, err);
}

static bool keep_private(struct local_sandbox *sandbox, const char *path, struct error *err)
{
    struct local_workdir *workdir = sandbox->workdir;
    const char *real = path ? path_resolve(sandbox->base.pool, path) : NULL;
    if (!real)
        return true;
    strings_add(sandbox->base.pool, &workdir->request.private_paths, real);
    for (size_t i = 0; i < workdir->shared.overlays.count; i++)
        if (path_beneath(workdir->paths[i], real))
            return fail(err, REASON_BAD_INPUT,
                        "--workdir: %s lies in sbx's own %s" FIX_MARK "move one of them",
                        workdir->paths[i], real);
    return true;
}

static bool list_private_paths(struct local_sandbox *sandbox, struct error *err)
{
    const struct policy *policy = sandbox->base.spec.authority.policy;
    const struct state *state = sandbox->workdir->request.state;
    for (size_t i = 0; i < policy->credentials.count; i++)
        if (!keep_private(sandbox, policy->credentials.items[i].from_file, err))
            return false;
    return keep_private(sandbox, policy->path, err) &&
           keep_private(sandbox, state ? state->path : NULL, err);
}

static void *search(void *argument)
{
    struct local_workdir *workdir = argument;
    if (mask_make(&workdir->pool, &workdir->request, &workdir->outcome, &workdir->err))
        workdir->err.reason = REASON_NONE;
    (void)eventfd_write(workdir->done, 1);
    search_cache_save(workdir->outcome.cache);
    return NULL;
}

bool workdir_begin(struct local_sandbox *sandbox, struct error *err)
{
    struct local_workdir *workdir = sandbox->workdir;
    if (!workdir)
        return true;
    const struct run_record *record = sandbox->base.owner.record;
    workdir->request.state = record ? record->state : NULL;
    if (!list_private_paths(sandbox, err))
        return false;
    workdir->done = eventfd(0, EFD_CLOEXEC);
    if (workdir->done < 0 ||
        !packet_pair_open(&workdir->socket, &sandbox->jail_spec.overlays.socket))
        return fail_errno(err, REASON_ISOLATION, "cannot make a socket pair");
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&workdir->thread, NULL, search, workdir);
    workdir->has_thread = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return workdir->has_thread || fail_errno(err, REASON_ISOLATION, "cannot start a thread");
}

/* An overlay on /workspace itself takes the place of the sandbox's own. */
static bool check_uncovered(const struct local_sandbox *sandbox, struct error *err)
{
    const char *top = sandbox->workdir->paths[0];
    const struct request *request = &sandbox->job->request;
    const struct view *packages = sandbox->base.spec.package_view;
    bool is_covered =
        strcmp(top, JAIL_WORKSPACE) == 0 && request->files.count + request->inputs.count > 0;
    for (size_t i = 0; packages && i < packages->count; i++)
        is_covered |= path_beneath(packages->items[i].path, top) != NULL;
    return !is_covered || fail(err, REASON_BAD_INPUT,
                               "--workdir: %s would cover the run's inputs or packages" FIX_MARK
                               "put them in the directory, or " FIX_WITH_DIR,
                               top);
}

static int open_lower(struct local_sandbox *sandbox, const struct overlay *overlay,
                      struct error *err)
{
    if (!sandbox->jail.host_id)
        return overlay->lower;
    const int tree = overlay_map_owner(overlay->lower, sandbox->jail.host_id);
    if (tree >= 0)
        return fd_keep(sandbox->base.pool, tree);
    error_set(err, REASON_ISOLATION,
              "--workdir: under root, %s needs an idmapped mount, %s: %s" FIX_MARK
              "run as an ordinary user, or " FIX_WITH_DIR,
              overlay->path,
              errno == EINVAL ? "which its file system does not have" : "which cannot be made here",
              strerror(errno));
    return -1;
}

static bool await_search(struct local_sandbox *sandbox, struct error *err)
{
    enum { CHECK_MS = 20 };
    const struct job *job = sandbox->job;
    struct local_workdir *workdir = sandbox->workdir;
    while (poll(&(struct pollfd){workdir->done, POLLIN}, 1, CHECK_MS) != 1)
        if (start_is_called_off(job)) {
            job_warn(job, "the search of --workdir for secrets had not ended; the next run goes on "
                          "from where it stopped");
            return false;
        }
    if (workdir->err.reason != REASON_NONE) {
        *err = workdir->err;
        return false;
    }
    const struct mask_outcome *outcome = &workdir->outcome;
    for (size_t i = 0; i < outcome->hidden.count; i++)
        strings_add(job->pool, &workdir->shared.hidden,
                    pool_strdup(job->pool, outcome->hidden.items[i]));
    for (size_t i = 0; i < outcome->links.count; i++)
        strings_add(job->pool, &workdir->shared.links,
                    pool_strdup(job->pool, outcome->links.items[i]));
    for (size_t i = 0; i < outcome->warnings.count; i++)
        job_warn(job, pool_strdup(job->pool, outcome->warnings.items[i]));
    return true;
}

bool workdir_send(struct local_sandbox *sandbox, struct error *err)
{
    struct local_workdir *workdir = sandbox->workdir;
    if (!workdir)
        return true;
    fd_close(&sandbox->jail_spec.overlays.socket);
    const size_t count = workdir->shared.overlays.count;
    int lowers[OVERLAYS_MAX];
    for (size_t i = 0; i < count; i++)
        if ((lowers[i] = open_lower(sandbox, &workdir->overlays[i], err)) < 0)
            return false;
    /* If init is gone, its last report or its silence says so. */
    return check_uncovered(sandbox, err) && await_search(sandbox, err) &&
           (overlay_send(workdir->socket, &workdir->outcome.mask, lowers, count) ||
            errno == EPIPE || errno == ECONNRESET ||
            fail_errno(err, REASON_ISOLATION, "--workdir: cannot tell the sandbox what to hide"));
}

bool workdir_take_uppers(struct local_sandbox *sandbox, struct error *err)
{
    struct local_workdir *workdir = sandbox->workdir;
    if (!workdir)
        return true;
    const size_t count = workdir->shared.overlays.count;
    int uppers[OVERLAYS_MAX];
    if (!overlay_receive_uppers(workdir->socket, uppers, count))
        return fail_errno(err, REASON_ISOLATION, "--workdir: cannot open the program's changes");
    for (size_t i = 0; i < count; i++)
        workdir->overlays[i].upper = uppers[i];
    return true;
}

void workdir_close(struct local_sandbox *sandbox)
{
    struct local_workdir *workdir = sandbox->workdir;
    if (!workdir)
        return;
    workdir->request.is_called_off = true;
    if (workdir->has_thread)
        pthread_join(workdir->thread, NULL);
    workdir->has_thread = false;
    pool_free(&workdir->pool);
    fd_close(&workdir->done);
    fd_close(&workdir->socket);
    fd_close(&sandbox->jail_spec.overlays.socket);
    for (size_t i = 0; i < workdir->shared.overlays.count; i++)
        fd_close(&workdir->overlays[i].upper);
}

struct files workdir_home_files(const struct local_sandbox *sandbox)
{
    return sandbox->workdir ? sandbox->workdir->home_files : (struct files){0};
}
