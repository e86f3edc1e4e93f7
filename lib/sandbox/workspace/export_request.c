#include "sandbox/workspace/export_request.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static bool name_ends_with(struct bytes name, const char *end)
{
    const size_t len = strlen(end);
    return name.len >= len && memcmp(name.data + name.len - len, end, len) == 0;
}

static bool is_byproduct_name(struct bytes name)
{
    static const char *const names[] = {"__pycache__",
                                        "__pypackages__",
                                        "site-packages",
                                        "dist-packages",
                                        "node_modules",
                                        "bower_components",
                                        ".python_packages",
                                        ".git",
                                        ".hg",
                                        ".svn",
                                        ".npm",
                                        ".tox",
                                        ".nox",
                                        ".coverage",
                                        ".hypothesis",
                                        ".ipynb_checkpoints"};
    static const char *const endings[] = {".pyc", ".egg-info", ".dist-info"};
    for (size_t i = 0; i < LEN(names); i++)
        if (name.len == strlen(names[i]) && name_ends_with(name, names[i]))
            return true;
    for (size_t i = 0; i < LEN(endings); i++)
        if (name_ends_with(name, endings[i]))
            return true;
    return *name.data == '.' && name_ends_with(name, "cache");
}

bool is_byproduct(const char *path)
{
    if (path_beneath(path, OUTPUT_DIR))
        return false;
    for (const char *name = path; *name; name += strspn(name, "/")) {
        const size_t len = strcspn(name, "/");
        if (is_byproduct_name((struct bytes){name, len}))
            return true;
        name += len;
    }
    return false;
}

bool is_output(const char *path)
{
    return path_beneath(path, OUTPUT_DIR) ||
           (*path != '.' && !strstr(path, "/.") && !is_byproduct(path));
}

bool is_byproduct_dir(int parent, const char *name, const char *path)
{
    /* Of the Cache Directory Tagging Specification, as cargo writes it; a venv; a conda prefix. */
    static const char *const marks[] = {"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"};
    if (path_beneath(path, OUTPUT_DIR))
        return false;
    AUTO_FD int dir = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    for (size_t i = 0; dir >= 0 && i < LEN(marks); i++)
        if (fstatat(dir, marks[i], &info, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return false;
}

bool export_wants_changes(const struct export_request *request)
{
    return request->select > SELECT_ALL;
}

bool export_puts_first(const struct export_request *request, const char *path)
{
    return export_wants_changes(request) && path_beneath(path, OUTPUT_DIR);
}

bool glob_selects(const char *glob, const char *path, enum entry_kind kind)
{
    /* A link in the place of a directory that is named would otherwise hide it without a word. */
    return path_matches(glob, path) || path_beneath(path, glob) ||
           (kind == ENTRY_LINK && path_beneath(glob, path));
}

bool export_selects(const struct export_request *request, const char *path, enum entry_kind kind)
{
    if (request->is_whole)
        return true;
    if (kind == ENTRY_DIR || (request->select == SELECT_OUTPUTS && !is_output(path)))
        return false;
    for (size_t i = 0; i < request->paths.count; i++)
        if (glob_selects(request->paths.items[i], path, kind))
            return !sorted_strings_have(&request->except, path);
    return false;
}

/* Matches as many components as `dir` has, or as `glob` has before its first **. */
static bool glob_leads_into(const char *glob, const char *dir)
{
    const char *end = glob;
    const char *dir_end = dir;
    for (; *dir_end && !starts_with(end, "**"); dir_end = strchrnul(dir_end + 1, '/')) {
        end = strchr(end, '/');
        if (!end)
            return false;
        end++;
    }
    AUTO_POOL struct pool pool = {0};
    return end == glob || path_matches(pool_strndup(&pool, glob, (size_t)(end - glob) - 1),
                                       pool_strndup(&pool, dir, (size_t)(dir_end - dir)));
}

bool export_leads_into(const struct export_request *request, const char *dir)
{
    if (request->select == SELECT_OUTPUTS && !is_output(dir))
        return false;
    for (size_t i = 0; i < request->paths.count; i++)
        if (path_beneath(dir, request->paths.items[i]) ||
            glob_leads_into(request->paths.items[i], dir))
            return true;
    return request->is_whole;
}

bool export_takes(const struct export_request *request, enum entry_kind kind)
{
    return kind == ENTRY_FILE || (request->is_whole && (kind == ENTRY_DIR || kind == ENTRY_LINK));
}
