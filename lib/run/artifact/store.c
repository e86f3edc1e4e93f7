#include "run/artifact/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

enum { NAMESAKES_MAX = 100000 };

/* In the state directory itself, a tenant's name could be that of one of its parts. */
static const char *root_for(struct pool *pool, const struct state *state, const char *dir)
{
    struct stat given;
    struct stat own;
    const bool is_state = !dir || (stat(dir, &given) == 0 && fstat(state->fd, &own) == 0 &&
                                   stat_is_same_file(&given, &own));
    return is_state ? path_join(pool, state->path, EXPORTS_DIR) : dir;
}

bool store_check(const struct state *state, const char *dir, const char *tenant_id,
                 struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    if (!*dir)
        return fail(err, REASON_BAD_INPUT, "--artifacts-dir: name a directory");
    const char *path = path_join(&pool, root_for(&pool, state, dir), tenant_id);
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISDIR(info.st_mode))
        return fail(err, REASON_STATE,
                    "--artifacts-dir: %s is a link or a file, and must be a directory", path);
    const char *own = path_resolve(&pool, state->path);
    const char *tenants = path_resolve(&pool, path);
    if (own && tenants && path_beneath(own, tenants))
        return fail(
            err, REASON_STATE,
            "--artifacts-dir: the state directory lies in %s, where this tenant's files would go",
            path);
    while (access(path, F_OK) != 0 && errno == ENOENT && strcmp(path, ".") != 0)
        path = path_dirname(&pool, path);
    const char *resolved = path_resolve(&pool, path);
    if (!resolved || access(path, W_OK | X_OK) != 0)
        return fail_errno(err, REASON_STATE, "--artifacts-dir: cannot write to %s", path);
    return (utf8_is_valid(bytes_of(resolved)) && utf8_is_valid(bytes_of(dir))) ||
           fail(err, REASON_BAD_INPUT,
                "--artifacts-dir: its path is not UTF-8, so no result could name it");
}

/* Two runs may have one id. The later gets ID~2, which is no id, and so on. */
static bool reserve_dir(struct store *store, struct error *err)
{
    struct pool *pool = store->batch->pool;
    const struct state *state = store->batch->staging.state;
    struct provenance *provenance = &store->provenance;
    const char *wanted = root_for(pool, state, store->dir);
    const char *root =
        dirs_make(wanted, wanted == store->dir ? 0777 : 0700) ? path_resolve(pool, wanted) : NULL;
    AUTO_FD int root_fd = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root_fd >= 0)
        store->tenant_fd = fd_keep(pool, dir_open(root_fd, provenance->tenant_id, 0777));
    char name[NAME_MAX + 1];
    (void)snprintf(name, sizeof name, "%s", provenance->execution_id);
    for (int count = 2; store->tenant_fd >= 0 && count <= NAMESAKES_MAX; count++) {
        if (mkdirat(store->tenant_fd, name, 0700) == 0) {
            store->exports_expire = is_exports_dir(state, root);
            provenance->root = root;
            provenance->dir = pool_strdup(pool, name);
            provenance->staging_dir =
                pool_printf(pool, ".draft-%s-%s", state->id, store->batch->staging.key);
            return true;
        }
        if (errno != EEXIST)
            break;
        (void)snprintf(name, sizeof name, "%s~%d", provenance->execution_id, count);
    }
    return fail_errno(err, REASON_STATE, "cannot make a directory in %s/%s", wanted,
                      provenance->tenant_id);
}

static bool assign_places(struct store *store, struct error *err)
{
    const struct batch *batch = store->batch;
    const struct provenance *provenance = &store->provenance;
    const char *state_path = path_resolve(batch->pool, batch->staging.state->path);
    if (!state_path)
        return fail_errno(err, REASON_STATE, "cannot find the state directory");
    for (size_t i = 0; i < batch->result->artifacts.count; i++) {
        struct artifact *artifact = &batch->result->artifacts.items[i];
        if (artifact_status(artifact) == ARTIFACT_REFUSED)
            continue;
        if (artifact->fate != FATE_EXPORTED)
            artifact->location = pool_printf(batch->pool, "%s/" QUARANTINE_DIR "/%s/%zu",
                                             state_path, batch->staging.key, i);
        else if (provenance->root || reserve_dir(store, err))
            artifact->location =
                pool_printf(batch->pool, "%s/%s/%s/%s", provenance->root, provenance->tenant_id,
                            provenance->dir, artifact->path);
        else
            return false;
        if (artifact->fate != FATE_EXPORTED || store->exports_expire)
            artifact->expires_at_ms = provenance->expires_at_ms;
    }
    return true;
}

/* Among the staged files too, so that sbx-reap learns there what a killed runner had begun. */
static bool write_record(struct store *store, struct error *err)
{
    const struct batch *batch = store->batch;
    const struct staging *staging = &batch->staging;
    json_auto_t *doc = provenance_document(&store->provenance, batch->result);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    const char *staged =
        pool_printf(batch->pool, STAGING_DIR "/%s/" STAGED_PROVENANCE, staging->key);
    const char *name = pool_printf(batch->pool, PROVENANCE_DIR "/%" PRId64 "-%s.json",
                                   store->provenance.expires_at_ms, staging->key);
    AUTO_FD int fd = state_open_file(staging->state, staged, O_WRONLY | O_EXCL);
    if (fd < 0 || !fd_write_all(fd, text.data, text.len) || fsync(fd) != 0 ||
        !state_link(staging->state, staged, name))
        return fail_errno(err, REASON_STATE, "cannot write to the state directory %s",
                          staging->state->path);
    store->record_name = name;
    return true;
}

/* Links the file, or else copies it. Returns it at its new place, or -1 with errno. */
static int place(const struct staging *staging, size_t number, int dir, const char *name)
{
    AUTO_FD int staged = staged_file_open(staging, number);
    if (staged < 0 || linkat(staging->fd, staged_file_name(number).text, dir, name, 0) == 0)
        return fd_take(&staged);
    AUTO_FD int copy = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ssize_t count = -1;
    while (copy >= 0 && (count = TEMP_FAILURE_RETRY(sendfile(copy, staged, NULL, MIB))) > 0)
        continue;
    return count == 0 ? fd_take(&copy) : -1;
}

static bool export_file(const struct store *store, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = path_join(&pool, store->provenance.staging_dir,
                                 store->batch->result->artifacts.items[number].path);
    const struct timespec stamp = {store->provenance.stored_at_ms / 1000,
                                   store->provenance.stored_at_ms % 1000 * 1000000};
    AUTO_FD int dir = dir_open(store->tenant_fd, path_dirname(&pool, path), 0777);
    AUTO_FD int fd = dir < 0 ? -1 : place(&store->batch->staging, number, dir, path_basename(path));
    return fd >= 0 && futimens(fd, (const struct timespec[]){stamp, stamp}) == 0 && fsync(fd) == 0;
}

static bool quarantine_file(const struct store *store, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    const struct staging *staging = &store->batch->staging;
    AUTO_FD int dir =
        dir_open(staging->state->fd, path_join(&pool, QUARANTINE_DIR, staging->key), 0700);
    AUTO_FD int fd = staged_file_open(staging, number);
    return dir >= 0 && fd >= 0 && fchmod(fd, 0400) == 0 && fsync(fd) == 0 &&
           renameat(staging->fd, staged_file_name(number).text, dir,
                    staged_file_name(number).text) == 0;
}

bool store_prepare(struct batch *batch, const char *dir, struct store *out, struct error *err)
{
    const struct identity *who = &batch->result->identity;
    const struct artifact_list *list = &batch->result->artifacts;
    const int64_t now_ms = unix_ms();
    *out = (struct store){batch,
                          dir,
                          {who->execution_id, who->tenant_id, .stored_at_ms = now_ms,
                           .expires_at_ms = now_ms + batch->policy->artifacts.ttl_ms},
                          .tenant_fd = -1};
    if (!assign_places(out, err))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const struct artifact *artifact = &list->items[i];
        if (!artifact->location)
            continue;
        if (!out->record_name && !write_record(out, err))
            return false;
        if (artifact->fate == FATE_EXPORTED ? !export_file(out, i) : !quarantine_file(out, i))
            return fail_errno(err, REASON_STATE, "cannot write to %s",
                              artifact->fate == FATE_EXPORTED ? out->provenance.root
                                                              : batch->staging.state->path);
    }
    return true;
}

/* A rename replaces a directory only if it is empty, as the one that was reserved is. */
bool store_publish(const struct store *store, struct error *err)
{
    const struct provenance *provenance = &store->provenance;
    const struct artifact_list *list = &store->batch->result->artifacts;
    if (!provenance->root)
        return true;
    if (renameat(store->tenant_fd, provenance->staging_dir, store->tenant_fd, provenance->dir) != 0)
        return fail_errno(err, REASON_STATE, "cannot put %s/%s/%s in place", provenance->root,
                          provenance->tenant_id, provenance->dir);
    const bool is_namesake = strcmp(provenance->dir, provenance->execution_id) != 0;
    for (size_t i = 0; is_namesake && i < list->count; i++)
        if (list->items[i].fate == FATE_EXPORTED)
            list->items[i].detail = pool_printf(
                store->batch->pool, "it is in %s, since another run had this id", provenance->dir);
    return true;
}

void store_abandon(const struct store *store, const struct error *cause)
{
    const struct batch *batch = store->batch;
    const int state_fd = batch->staging.state->fd;
    if (store->provenance.root) {
        (void)dir_remove(store->tenant_fd, store->provenance.staging_dir);
        (void)unlinkat(store->tenant_fd, store->provenance.dir, AT_REMOVEDIR);
    }
    if (store->record_name) {
        (void)dir_remove(state_fd, path_join(batch->pool, QUARANTINE_DIR, batch->staging.key));
        (void)unlinkat(state_fd, store->record_name, 0);
    }
    struct artifact_list *list = &batch->result->artifacts;
    list->trouble = pool_strdup(batch->pool, cause->message);
    for (struct artifact *artifact = list->items; artifact < list->items + list->count; artifact++)
        if (artifact_status(artifact) != ARTIFACT_REFUSED)
            *artifact = (struct artifact){artifact->path, artifact->size,   FATE_STORE,
                                          list->trouble,  artifact->sha256, artifact->media_type};
}
