#include "backend/kube/auth.h"

#include <string.h>

#include "backend/kube/plugin.h"
#include "backend/kube/wait.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/file_load.h"

enum { TOKEN_FILE_MAX = 128 * KIB, TOKEN_FILE_REREAD_MS = 60 * 1000, LOCK_LOOK_MS = 2 };

static bool read_token_file(struct pool *pool, const char *path, struct kube_auth *auth,
                            struct error *err)
{
    static const char blanks[] = " \t\r\n";
    AUTO_BUF struct buf text = {0};
    if (!file_load("the token in", path, TOKEN_FILE_MAX, &text, err))
        return fail(err, REASON_FORBIDDEN, "%s", err->message);
    if (!is_utf8_text(buf_bytes(&text)))
        return fail(err, REASON_FORBIDDEN, "cannot read the token in %s: " NOT_UTF8_TEXT, path);
    const char *start = utf8_without_bom(buf_bytes(&text)).data;
    start += strspn(start, blanks);
    size_t len = strcspn(start, blanks);
    const char *token = pool_strndup(pool, start, len);
    if (len == 0 || start[len + strspn(start + len, blanks)] || !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "%s does not hold one token", path);
    auth->authorization = pool_printf(pool, "Bearer %s", token);
    auth->expires_unix_ms = unix_ms() + TOKEN_FILE_REREAD_MS;
    return true;
}

static bool renew(struct kube_auth_cache *cache, const struct kube_wait *wait, struct error *err)
{
    const struct kube_user *user = &cache->config->user;
    AUTO_POOL struct pool pool = {0};
    struct kube_auth auth = user->auth;
    auth.expires_unix_ms = INT64_MAX;
    if (user->token_file && !read_token_file(&pool, user->token_file, &auth, err))
        return false;
    if (user->plugin.argv.count > 0 && !kube_plugin_run(&pool, cache->config, wait, &auth, err))
        return false;
    auth.serial = cache->current.serial + 1;
    cache->current = auth;
    struct pool old = cache->pool;
    cache->pool = pool;
    pool = old;
    return true;
}

static struct bytes copy_pem(struct pool *pool, struct bytes pem)
{
    return pem.data ? bytes_of(pool_strndup(pool, pem.data, pem.len)) : pem;
}

bool auth_cache_get(struct kube_auth_cache *cache, const struct kube_wait *wait, unsigned refused,
                    struct pool *pool, struct kube_auth *out, struct error *err)
{
    /* The holder may be waiting for a plugin, with a later deadline than this caller's. */
    while (pthread_mutex_trylock(&cache->lock) != 0)
        if (!wait_pause(wait, LOCK_LOOK_MS, err))
            return fail_in(err, "waiting for credentials");

    const struct kube_auth *auth = &cache->current;
    bool is_fresh = auth->serial != refused && unix_ms() < auth->expires_unix_ms;
    bool ok = is_fresh || renew(cache, wait, err);
    *out = *auth;
    out->authorization = pool_strdup(pool, auth->authorization);
    out->certificate = copy_pem(pool, auth->certificate);
    out->key = copy_pem(pool, auth->key);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}
