#include "cli/exec/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "contract/request/manifest.h"
#include "core/base/path.h"
#include "core/base/text.h"

enum { EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 }; /* as a shell has them */

/* Those of the network and of artifacts have been told. */
static void tell_of_limits(const json_t *result)
{
    size_t i;
    const json_t *denial;
    json_array_foreach (json_object_get(result, "denials"), i, denial) {
        const char *limit = doc_text(denial, "limit");
        if (!is_same_text(limit, "network") && !is_same_text(limit, "egress") &&
            !is_same_text(limit, "artifacts"))
            tool_say("%s", doc_text(denial, "detail"));
    }
}

static void tell_of_exports(struct pool *pool, const json_t *result)
{
    enum { NAMED_MAX = 5 };
    struct strings paths = {0};
    const char *dir = NULL;
    size_t i;
    const json_t *artifact;
    json_array_foreach (json_object_get(result, "artifacts"), i, artifact) {
        const char *path = doc_text(artifact, "path");
        const char *location = doc_text(artifact, "location");
        if (!location || !is_same_text(doc_text(artifact, "status"), "exported"))
            continue;
        strings_add(pool, &paths, path);
        if (ends_with(location, path))
            dir = pool_strndup(pool, location, strlen(location) - strlen(path));
        else
            dir = dir ?: path_dirname(pool, location);
    }
    AUTO_BUF struct buf names = {0};
    text_add_names(&names, &paths, NAMED_MAX);
    if (dir)
        tool_say("kept %s in %s", buf_text(&names), dir);
}

static bool is_mounted(const struct exec_settings *settings, const char *real)
{
    for (size_t i = 0; i < settings->additions.mounts.count; i++)
        if (path_beneath(real, settings->additions.mounts.items[i].data.path))
            return true;
    return false;
}

/* The sandbox has directories of its own, or the host's, under these names. */
static bool is_system_path(const char *path)
{
    static const char *const dirs[] = {"/bin", "/dev", "/lib", "/proc", "/sbin", "/sys", "/usr"};
    for (size_t i = 0; i < LEN(dirs); i++)
        if (path_beneath(path, dirs[i]))
            return true;
    return is_same_text(path, "/") || is_same_text(path, "/tmp") || path_beneath(path, "/etc");
}

static bool is_copied(struct pool *pool, const struct request *request, const char *path)
{
    return workspace_path_clean(pool, &path, &(struct error){0}) &&
           (manifest_find(&request->files, path) || manifest_find(&request->inputs, path));
}

/* A file that is not shown is simply not there, so the kernel has no denial to tell of. */
static void tell_of_unseen_argument(struct pool *pool, const struct exec_settings *settings)
{
    const struct request *request = &settings->flags.request;
    for (size_t i = 1; !settings->flags.dir && i < request->command.count; i++) {
        const char *word = request->command.items[i];
        const char *real = path_resolve(pool, word);
        const bool is_relative = *word != '/' && !settings->workdir;
        if (!real || is_system_path(word) ||
            (is_relative ? is_copied(pool, request, word) : is_mounted(settings, real)))
            continue;
        if (is_relative)
            tool_say("%s is not in the sandbox; --workdir . shows this directory", word);
        else
            tool_say("%s is not in the sandbox; --read %s shows it", word, real);
        return;
    }
}

int exec_report(const struct exec_settings *settings, const json_t *result, int exit_code)
{
    AUTO_POOL struct pool pool = {0};
    const char *message = doc_text(result, "message") ?: "";
    tell_of_limits(result);
    tell_of_exports(&pool, result);
    if (is_same_text(doc_text(result, "status"), status_names[STATUS_FAILED]) &&
        json_is_integer(json_object_get(result, "exit_code")))
        tell_of_unseen_argument(&pool, settings);
    if (!starts_with(message, "cannot execute ") ||
        json_is_integer(json_object_get(result, "exit_code")))
        return exit_code;
    return strstr(message, strerror(ENOENT)) ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}
