#include "run/job/arguments.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/secret/redact.h"
#include "core/secret/table.h"

#define NAME "(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private|secret)[-_]?key)"
#define OPTION "(?<![^\\s\\0])-[\\w-]{0,64}?" NAME
#define VALUE "(?:\"\\K[^\"\\0]+|'\\K[^'\\0]+|\\K[^\\s\\0\"'&]+)"

/* A password has no shape, but on a command line it has a name. Arguments are joined by NULs. */
static const char named_secret[] =
    "(?i)" OPTION "[=\\0]\\K[^\\0]+"
    "|" OPTION " +" VALUE "|" NAME "[\"']? ?[=:] ?" VALUE "|authorization: ?\\K[^\\0\\n\"']+"
    "|://[^/\\s\\0:@]*:\\K[^/\\s\\0]+(?=@)";
/* It may be signed, and so the proxy's records leave it out too. */
static const char url_query[] = "://[^\\s\\0?]{0,2048}+\\?\\K[^\\s\\0\"']+";
static struct secret_table by_name;

static void compile_by_name(void)
{
    static struct pool pool;
    struct error err;
    if (!secret_table_add(&pool, &by_name, "a named secret", named_secret, &err) ||
        !secret_table_add(&pool, &by_name, "a URL's query", url_query, &err))
        out_of_memory();
}

/* `--secret KEY@host -- tool $KEY` has the shell put the credential among the arguments. */
static struct strings own_credentials(struct pool *pool, const struct policy *policy)
{
    struct strings literals = {0};
    for (size_t i = 0; i < policy->credentials.count; i++) {
        const char *name = policy->credentials.items[i].from_env;
        const char *value = name ? getenv(name) : NULL;
        if (value && redact_is_long_enough(value))
            redact_add_spellings(pool, &literals, value);
    }
    return literals;
}

struct strings arguments_masked(struct pool *pool, const struct policy *policy,
                                const struct strings *secrets, const struct strings *words)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    AUTO_BUF struct buf joined = {0};
    AUTO_BUF struct buf copy = {0};
    struct strings out = {0};
    if (words->count == 0)
        return out;
    for (size_t i = 0; i < words->count; i++)
        buf_add(&joined, words->items[i], strlen(words->items[i]) + 1);
    pthread_once(&once, compile_by_name);
    struct strings literals = own_credentials(pool, policy);
    strings_add_all(pool, &literals, secrets);
    (void)redact(&literals, buf_bytes(&joined), &copy);
    (void)secret_mask_all(&policy->data_loss.table, buf_bytes(&joined), copy.data);
    (void)secret_mask_all(&by_name, buf_bytes(&joined), copy.data);

    for (size_t i = 0, at = 0; i < words->count; i++) {
        const size_t len = strlen(words->items[i]);
        strings_add(pool, &out, pool_strndup(pool, copy.data + at, len));
        at += len + 1;
    }
    return out;
}
