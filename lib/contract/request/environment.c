#include "contract/request/environment.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "contract/request/manifest.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "sandbox/jail/jail.h"

/* These would run code that is not the entrypoint's, or send traffic another way. */
static const char *const loader_variables[] = {
    "LD_*",
    "GLIBC_TUNABLES",
    "GCONV_PATH",
    "HOME",
    "HOSTALIASES",
    "RES_OPTIONS",
    "LOCALDOMAIN",
    "PYTHONHOME",
    "PYTHONSTARTUP",
    "PYTHONPLATLIBDIR",
    "PYTHONINSPECT",
    "PYTHONBREAKPOINT",
    "PYTHONEXECUTABLE",
    "BASH_ENV",
    "SHELLOPTS",
    "BASHOPTS",
    "PERL5OPT",
    "RUBYOPT",
    "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS",
    "OPENSSL_CONF",
    "OPENSSL_MODULES",
    "OPENSSL_ENGINES",
    "SSL_CERT_*",
    "*_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
};

static const char *const search_paths[] = {"PATH",     "PYTHONPATH", "NODE_PATH",
                                           "PERL5LIB", "PERLLIB",    "LD_LIBRARY_PATH",
                                           "RUBYLIB",  "LOCPATH",    "NLSPATH"};

/* Only an interactive shell takes ENV for a file; to most programs it is a word such as "test". */
static const char *const single_paths[] = {"PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "ENV"};

/* A PATH written out in full names these beside the workspace's. */
static const char *const system_bins[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                          "/usr/bin",        "/sbin",          "/bin"};

static bool matches_any(struct names patterns, const char *text)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, 0) == 0)
            return true;
    return false;
}

/* NULL if it may lead out of the workspace. Loaders expand ~ and $, and some split at ; too. */
static const char *workspace_directory(struct pool *pool, const char *entry)
{
    const char *path = *entry == '/' ? path_beneath(entry, JAIL_WORKSPACE) : entry;
    if (!path || *path == '~' || strpbrk(path, "$;"))
        return NULL;
    path = pool_printf(pool, "./%s/x", path); /* the workspace itself is no file's path */
    return workspace_path_clean(pool, &path, &(struct error){0})
               ? path_dirname(pool, path_join(pool, JAIL_WORKSPACE, path))
               : NULL;
}

static struct strings split(struct pool *pool, const char *value, const char *separators)
{
    struct strings entries = {0};
    for (char *rest = pool_strdup(pool, value); rest;)
        strings_add(pool, &entries, strsep(&rest, separators));
    return entries;
}

struct strings environment_directories(struct pool *pool, const struct pairs *env, const char *name)
{
    const struct strings entries = split(pool, pairs_get(env, name), ":");
    struct strings directories = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *directory = workspace_directory(pool, entries.items[i]);
        if (directory)
            strings_add(pool, &directories, directory);
    }
    return directories;
}

static bool check_path(struct pool *pool, const char *name, const char *path, struct error *err)
{
    const bool is_system_bin = strcmp(name, "PATH") == 0 && matches_any(NAMES(system_bins), path);
    return is_system_bin || workspace_directory(pool, path) ||
           fail(err, REASON_POLICY,
                "env: %s names \"%.200s\", which is not plainly in the workspace; give only "
                "relative paths such as src, since the sandbox adds its own and only the policy's "
                "runtime can name others",
                name, path);
}

static bool check_search_path(struct pool *pool, const struct pair *variable, struct error *err)
{
    enum { ENTRIES_MAX = 256 };
    const struct strings entries = split(pool, variable->value, ":");
    if (entries.count > ENTRIES_MAX)
        return fail(err, REASON_BAD_INPUT, "env: %s has more than %d directories", variable->name,
                    ENTRIES_MAX);
    for (size_t i = 0; i < entries.count; i++)
        if (!check_path(pool, variable->name, entries.items[i], err))
            return false;
    return true;
}

/* Options may tune Node, and load modules as the program itself could. */
static bool check_node_options(struct pool *pool, const struct pair *variable, struct error *err)
{
    static const char *const loading[] = {"-r", "--require", "--import", "--loader",
                                          "--experimental-loader"};
    static const char *const tuning[] = {"",
                                         "--max[-_]*",
                                         "--no-*",
                                         "--trace-*",
                                         "--experimental-*",
                                         "--*-deprecation",
                                         "--disable-warning",
                                         "--enable-source-maps",
                                         "--expose[-_]gc",
                                         "--openssl-legacy-provider",
                                         "--preserve-symlinks*",
                                         "--stack-trace-limit",
                                         "--unhandled-rejections"};
    const struct strings words = split(pool, variable->value, " ");
    for (size_t i = 0; i < words.count; i++) {
        char *value = pool_strdup(pool, words.items[i]);
        const char *option = strsep(&value, "=");
        if (matches_any(NAMES(loading), option)) {
            const char *module = value ? value : i + 1 < words.count ? words.items[++i] : "";
            if (!check_path(pool, variable->name, module + (*module == '"'), err))
                return false;
        } else if (!matches_any(NAMES(tuning), option)) {
            return fail(err, REASON_POLICY,
                        "env: NODE_OPTIONS holds \"%.80s\", which only the policy's runtime can "
                        "set; or run a command, as in -- node OPTION FILE",
                        option);
        }
    }
    return true;
}

static bool check_variable(struct pool *pool, const struct pair *variable, struct error *err)
{
    const char *name = variable->name;
    if (!is_word(name, "_") || isdigit((unsigned char)*name))
        return fail(err, REASON_BAD_INPUT, "env: \"%.40s\" is not the name of a variable", name);
    if (matches_any(NAMES(search_paths), name))
        return check_search_path(pool, variable, err);
    if (matches_any(NAMES(single_paths), name))
        return check_path(pool, name, variable->value, err);
    if (strcmp(name, "NODE_OPTIONS") == 0)
        return check_node_options(pool, variable, err);
    const bool is_proxy = fnmatch("*_PROXY", name, FNM_CASEFOLD) == 0;
    return (!is_proxy && !matches_any(NAMES(loader_variables), name)) ||
           fail(err, REASON_POLICY,
                "env: %s steers a loader or a proxy, so only the policy's runtime can set it",
                name);
}

bool environment_check(struct pool *pool, const struct pairs *env, struct error *err)
{
    for (size_t i = 0; i < env->count; i++)
        if (!check_variable(pool, &env->items[i], err))
            return false;
    return true;
}

void environment_apply(struct pool *pool, struct pairs *all, const struct pairs *env)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *name = env->items[i].name;
        const char *value = env->items[i].value;
        const char *kept = pairs_get(all, name);
        if (kept && matches_any(NAMES(search_paths), name))
            value = *value ? pool_printf(pool, "%s:%s", value, kept) : kept;
        else if (kept && strcmp(name, "NODE_OPTIONS") == 0) /* the last option wins */
            value = pool_printf(pool, "%s %s", kept, value);
        pairs_set(pool, all, name, value);
    }
}
