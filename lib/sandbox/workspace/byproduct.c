#include "sandbox/workspace/byproduct.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/path.h"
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
