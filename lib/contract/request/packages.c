#include "contract/request/packages.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/tool_name.h"

enum { ENTRY_MAX = 214 };

const char *const package_dirs[ECOSYSTEM_COUNT] = {".python_packages", "node_modules"};

static bool is_name(const char *text)
{
    return isalnum((unsigned char)*text) && is_word(text, "-_.");
}

/* As PEP 503 has it. This also leaves no dot for pip to take for a file's extension. */
const char *python_normal_form(struct pool *pool, const char *name)
{
    AUTO_BUF struct buf normal = {0};
    for (const char *at = name; *at; at++) {
        if (!strchr("-_.", *at))
            buf_add_char(&normal, (char)tolower((unsigned char)*at));
        else if (!ends_with(buf_text(&normal), "-"))
            buf_add_char(&normal, '-');
    }
    return pool_strdup(pool, buf_text(&normal));
}

/* Both installers read whatever ends like this as a file. */
static bool ends_like_archive(const char *text)
{
    static const char *const patterns[] = {"*.whl", "*.zip", "*.tar", "*.tar.*", "*.t[gbxl]z"};
    for (size_t i = 0; i < LEN(patterns); i++)
        if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool parse_python(struct pool *pool, const char *text, struct package *out)
{
    const char *name = pool_strndup(pool, text, strcspn(text, "[=<>!~"));
    const char *rest = text + strlen(name);
    out->name = python_normal_form(pool, name);
    out->extras = "";
    if (*rest == '[') {
        size_t len = strcspn(rest, "]");
        if (!rest[len] || !is_word(pool_strndup(pool, rest + 1, len - 1), "-_,"))
            return false;
        out->extras = pool_strndup(pool, rest, len + 1);
    }
    out->version = rest + strlen(out->extras);
    return is_name(name) && !ends_with(out->name, "-") &&
           (!*out->version ||
            (strchr("=<>!~", *out->version) && is_word(out->version, "=<>!~,.*+-_")));
}

static bool parse_npm(struct pool *pool, const char *text, struct package *out)
{
    const char *bare = text;
    if (*text == '@') {
        const char *slash = strchr(text, '/');
        if (!slash || !is_name(pool_strndup(pool, text + 1, (size_t)(slash - text) - 1)))
            return false;
        bare = slash + 1;
    }
    const char *end = strchrnul(bare, '@');
    out->name = pool_strndup(pool, text, (size_t)(end - text));
    out->extras = "";
    out->version = *end ? end + 1 : "";
    return is_name(out->name + (bare - text)) &&
           (!*end || (!strchr(".-", *out->version) && is_word(out->version, "=<>^~.*+-")));
}

/* A prefix says which, or else the language does. */
static bool choose_ecosystem(const struct runtime *runtime, const char **text, enum ecosystem *out)
{
    for (*out = 0; *out < ECOSYSTEM_COUNT; ++*out) {
        size_t len = strlen(ecosystem_names[*out]);
        if (starts_with(*text, ecosystem_names[*out]) && (*text)[len] == ':') {
            *text += len + 1;
            return true;
        }
    }
    *out = runtime->front_end == LINT_JAVASCRIPT ? ECOSYSTEM_NPM : ECOSYSTEM_PYTHON;
    return runtime->front_end == LINT_JAVASCRIPT || runtime->front_end == LINT_PYTHON;
}

static bool parse(struct pool *pool, const char *entry, const struct runtime *runtime,
                  struct package *out, struct error *err)
{
    const char *text = entry;
    if (!choose_ecosystem(runtime, &text, &out->ecosystem))
        return fail(err, REASON_BAD_INPUT,
                    "install: for the language %s, write python:%.80s or npm:%.80s",
                    runtime->language, entry, entry);
    const bool is_python = out->ecosystem == ECOSYSTEM_PYTHON;
    if (strlen(text) <= ENTRY_MAX && !ends_like_archive(text) &&
        (is_python ? parse_python : parse_npm)(pool, text, out))
        return true;
    return fail(err, REASON_BAD_INPUT,
                "install: expected a name and perhaps a version, as in %s, but found \"%.80s\"",
                is_python ? "requests==2.32.3" : "lodash@4.17.21", entry);
}

static bool check_dir_is_free(const struct files *files, const char *dir, struct error *err)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].kind != FILE_DIR && path_beneath(files->items[i].path, dir))
            return fail(err, REASON_BAD_INPUT,
                        "install: the packages go into %s, so leave %.200s out of the request", dir,
                        files->items[i].path);
    return true;
}

bool packages_parse(struct pool *pool, const struct request *request, const struct runtime *runtime,
                    struct package_list *out, struct error *err)
{
    *out = (struct package_list){0};
    if (request->install.count > PACKAGES_MAX)
        return fail(err, REASON_BAD_INPUT, "install: more than %d packages", PACKAGES_MAX);
    for (size_t i = 0; i < request->install.count; i++) {
        struct package package;
        if (!parse(pool, request->install.items[i], runtime, &package, err) ||
            !check_dir_is_free(&request->files, package_dirs[package.ecosystem], err) ||
            !check_dir_is_free(&request->inputs, package_dirs[package.ecosystem], err))
            return false;
        POOL_PUSH(pool, out, package);
    }
    return true;
}

bool mirror_allows(struct pool *pool, const struct mirror *mirror, const char *name)
{
    const bool is_python = mirror->ecosystem == ECOSYSTEM_PYTHON;
    name = is_python ? python_normal_form(pool, name) : name;
    for (size_t i = 0; i < mirror->allow.count; i++) {
        const char *pattern = mirror->allow.items[i];
        if (fnmatch(is_python ? python_normal_form(pool, pattern) : pattern, name, 0) == 0)
            return true;
    }
    return false;
}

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

/* The message ends in the option, or the line that the policy lacks. */
static bool refuse_install(struct pool *pool, const struct policy *policy,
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
    if (is_same_text(tool_name(), "sbx-exec"))
        return fail(err, REASON_POLICY,
                    "install: there is no %s mirror to take %.80s from. %sGive --mirror %s", name,
                    package->name, url ? "" : lookups[ecosystem], url ?: examples[ecosystem]);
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

bool packages_admit(struct pool *pool, const struct policy *policy,
                    const struct package_list *packages, struct strings *capabilities,
                    struct error *err)
{
    for (size_t i = 0; i < packages->count; i++) {
        const struct package *package = &packages->items[i];
        const struct capability *capability =
            policy_capability(policy, mirror_capability(pool, package->ecosystem));
        if (!capability || capability->kind != CAPABILITY_MIRROR)
            return refuse_install(pool, policy, packages, package, err);
        if (!mirror_allows(pool, &capability->mirror, package->name))
            return fail(err, REASON_POLICY, "install: %s is not in the policy's mirror.%s.allow",
                        package->name, ecosystem_names[package->ecosystem]);
        strings_add(pool, capabilities, capability->name);
    }
    return true;
}
