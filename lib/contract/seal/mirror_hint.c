#include "contract/seal/mirror_hint.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

/* The user's own index, unless its URL could hold a secret: the message goes to a model and to the
 * audit log. Some indexes take a token in the path, so only the usual paths pass. */
static const char *configured_url(struct pool *pool, enum ecosystem ecosystem)
{
    static const char *const variables[ECOSYSTEM_COUNT][2] = {
        [ECOSYSTEM_PYTHON] = {"PIP_INDEX_URL", "UV_DEFAULT_INDEX"},
        [ECOSYSTEM_NPM] = {"npm_config_registry", "NPM_CONFIG_REGISTRY"},
    };
    static const char *const paths[] = {"", "/", "/simple", "/simple/"};
    const char *url = getenv(variables[ecosystem][0]) ?: getenv(variables[ecosystem][1]);
    if (!url || strlen(url) > 100 || !(starts_with(url, "https://") || starts_with(url, "http://")))
        return NULL;
    const char *rest = strchr(url, '/') + 2;
    const size_t host_len = strcspn(rest, "/");
    const bool is_plain = is_word(pool_strndup(pool, rest, host_len), "-.:") &&
                          name_index(paths, LEN(paths), rest + host_len) >= 0;
    return is_plain ? url : NULL;
}

bool refuse_install(struct pool *pool, const struct policy *policy,
                    const struct package_list *packages, const struct package *package,
                    struct error *err)
{
    enum { NAMES_BYTES_MAX = 200 };
    static const char *const examples[ECOSYSTEM_COUNT] = {
        [ECOSYSTEM_PYTHON] = "https://HOST/simple", [ECOSYSTEM_NPM] = "https://HOST"};
    static const char *const lookups[ECOSYSTEM_COUNT] = {
        [ECOSYSTEM_PYTHON] = "For HOST, see the index URL in pip install --help. ",
        [ECOSYSTEM_NPM] = "For HOST, see npm config get registry. "};
    const enum ecosystem ecosystem = package->ecosystem;
    const char *name = ecosystem_names[ecosystem];
    const char *url = configured_url(pool, ecosystem);
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < packages->count; i++)
        if (packages->items[i].ecosystem == ecosystem)
            buf_printf(&names, "%s\"%s\"", names.len ? ", " : "", packages->items[i].name);
    const char *entry =
        pool_printf(pool, "%s: {url: \"%s\", allow: [%s]}", name, url ? url : examples[ecosystem],
                    names.len > NAMES_BYTES_MAX ? "\"*\"" : buf_text(&names));
    const bool has_section = json_object_get(policy->doc, "mirror");
    return fail(err, REASON_POLICY,
                "install: the policy has no mirror.%s to take %.80s from. %sIts allow list must "
                "have the dependencies too, or \"*\". Add this to %s: %s",
                name, package->name, url ? "" : lookups[ecosystem],
                has_section    ? "the policy's mirror"
                : policy->path ? "the policy"
                               : "~/.config/sbx/policy.yaml",
                has_section ? entry : pool_printf(pool, "mirror: {%s}", entry));
}
