#include "state/retained_contract.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/crypto/sha256.h"
#include "core/os/fd.h"
#include "state/run_record.h"

static struct run_key key_of(const char *tenant_id, const char *execution_id)
{
    return run_key_of(tenant_id, sha256_of(bytes_of(execution_id)).hex);
}

static bool write_piece(void *fd, struct bytes piece)
{
    return fd_write_all(*(int *)fd, piece.data, piece.len);
}

bool retained_contract_write(const struct state *state, const json_t *contract, int64_t until_ms,
                             bool syncs, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct run_key key =
        key_of(doc_text(contract, "tenant_id"), doc_text(contract, "execution_id"));
    const char *name;
    AUTO_FD int fd = -1;
    do { /* callers choose ids, so two runs may have the same */
        name = pool_printf(&pool, CONTRACTS_DIR "/%" PRId64 "-%s.json", until_ms++, key.text);
        fd = state_open_file(state, name, O_WRONLY | O_EXCL);
    } while (fd < 0 && errno == EEXIST);
    if (fd >= 0 && doc_write_line(&(struct doc_sink){write_piece, &fd}, contract) &&
        (!syncs || fsync(fd) == 0))
        return true;
    error_set_errno(err, REASON_STATE,
                    "cannot keep the contract in %s, as retain_contracts demands", state->path);
    if (fd >= 0)
        (void)unlinkat(state->fd, name, 0);
    return false;
}

static int compare_newest_first(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)b, *(const char *const *)a);
}

bool retained_contracts_find(struct pool *pool, const struct state *state, const char *tenant_id,
                             const char *execution_id, struct strings *paths, struct error *err)
{
    const struct run_key key = key_of(tenant_id ? tenant_id : "", execution_id);
    const char *ending =
        pool_printf(pool, "-%s.json", key.text + (tenant_id ? 0 : RUN_KEY_DIGEST_AT));
    struct strings keys = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, CONTRACTS_DIR);
    for (const char *name; dir && (name = dir_next(dir));) {
        char *rest;
        if (ends_with(name, ending) && strtoll(name, &rest, 10) >= unix_ms()) {
            strings_add_once(pool, &keys, pool_strdup(pool, rest));
            strings_add(pool, paths, path_join(pool, CONTRACTS_DIR, name));
        }
    }
    if (errno != 0 && errno != ENOENT)
        return fail_errno(err, REASON_STATE, "cannot list %s/" CONTRACTS_DIR, state->path);
    if (paths->count > 1)
        qsort((void *)paths->items, paths->count, sizeof *paths->items, compare_newest_first);
    return keys.count <= 1 ||
           fail(err, REASON_BAD_INPUT,
                "--contract: several tenants have a run %.256s; name one with --tenant",
                execution_id);
}
