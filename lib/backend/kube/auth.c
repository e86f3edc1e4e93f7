#include "backend/kube/auth.h"

#include <fcntl.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"

enum { TOKEN_FILE_MAX = 128 * KIB, TOKEN_FILE_LEASE_MS = 60 * 1000, LOCK_LOOK_MS = 2 };

void credentials_init(struct kube_auth_cache *credentials, const struct kube_config *config)
{
    *credentials = (struct kube_auth_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .config = config};
}

void auth_cache_free(struct kube_auth_cache *credentials)
{
    pool_free(&credentials->pool);
    pthread_mutex_destroy(&credentials->lock);
}

bool auth_can_renew(const struct kube_auth_cache *credentials)
{
    const struct kube_user *user = &credentials->config->user;
    return user->token_file || user->plugin.argv.count > 0;
}

static bool read_token_file(struct pool *pool, const char *path, struct kube_lease *lease,
                            struct error *err)
{
    static const char blanks[] = " \t\r\n";
    AUTO_BUF struct buf text = {0};
    if (!file_read(AT_FDCWD, path, TOKEN_FILE_MAX, &text))
        return fail_errno(err, REASON_FORBIDDEN, "cannot read the token in %s", path);
    if (!is_utf8_text(buf_bytes(&text)))
        return fail(err, REASON_FORBIDDEN, "cannot read the token in %s: " NOT_UTF8_TEXT, path);
    const char *start = utf8_without_bom(buf_bytes(&text)).data;
    start += strspn(start, blanks);
    size_t len = strcspn(start, blanks);
    const char *token = pool_strndup(pool, start, len);
    if (len == 0 || start[len + strspn(start + len, blanks)] || !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "%s does not hold one token", path);
    lease->auth.authorization = pool_printf(pool, "Bearer %s", token);
    lease->expires_unix_ms = unix_ms() + TOKEN_FILE_LEASE_MS;
    return true;
}

static bool renew(struct kube_auth_cache *credentials, const struct wait_limit *wait,
                  struct error *err)
{
    const struct kube_user *user = &credentials->config->user;
    AUTO_POOL struct pool pool = {0};
    struct kube_lease lease = {.auth = user->auth, .expires_unix_ms = INT64_MAX};
    if (user->token_file && !read_token_file(&pool, user->token_file, &lease, err))
        return false;
    if (user->plugin.argv.count > 0 &&
        !kube_plugin_run(&pool, credentials->config, wait, &lease, err))
        return false;
    struct pool old = credentials->pool;
    credentials->pool = pool;
    pool = old;
    credentials->lease = lease;
    credentials->serial++;
    return true;
}

static struct bytes copy_pem(struct pool *pool, struct bytes pem)
{
    return pem.data ? bytes_of(pool_strndup(pool, pem.data, pem.len)) : pem;
}

bool auth_cache_get(struct kube_auth_cache *credentials, const struct wait_limit *wait,
                    unsigned refused, struct pool *pool, struct kube_credential *out,
                    struct error *err)
{
    /* The holder may be waiting for a plugin, with more patience than this caller has. */
    while (pthread_mutex_trylock(&credentials->lock) != 0)
        if (!wait_pause(wait, LOCK_LOOK_MS, err))
            return fail_in(err, "waiting for credentials");

    bool is_fresh =
        credentials->serial != refused && unix_ms() < credentials->lease.expires_unix_ms;
    bool ok = is_fresh || renew(credentials, wait, err);
    if (ok) {
        const struct kube_auth *auth = &credentials->lease.auth;
        *out = (struct kube_credential){
            .auth = {auth->authorization ? pool_strdup(pool, auth->authorization) : NULL,
                     copy_pem(pool, auth->certificate), copy_pem(pool, auth->key)},
            .serial = credentials->serial,
        };
    }
    pthread_mutex_unlock(&credentials->lock);
    return ok;
}
