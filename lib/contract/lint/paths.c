/* Where a program may write. Paths are judged as text: symlinks are the sandbox's job. */
#include <string.h>

#include "contract/lint/target.h"
#include "core/base/path.h"
#include "core/base/text.h"

static const char *const writable_dirs[] = {
    JAIL_WORKSPACE "/", JAIL_HOME "/", "/tmp/",     "/var/tmp/",
    "/dev/shm/",        "/dev/fd/",    "/dev/pts/", "/proc/self/fd/",
};

static const char *const writable_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full",  "/dev/random", "/dev/urandom",
    "/dev/tty",  "/dev/ptmx", "/dev/stdin", "/dev/stdout", "/dev/stderr",
};

void path_add_resolved(struct buf *out, struct known_text path)
{
    const char *text = path.start.data;
    for (size_t at = 0; at <= path.start.len;) {
        size_t len = 0;
        while (at + len < path.start.len && text[at + len] != '/')
            len++;
        bool is_open = !path.is_whole && at + len == path.start.len;
        if (!is_open && len == 2 && text[at] == '.' && text[at + 1] == '.') {
            const char *slash = memrchr(buf_text(out), '/', out->len);
            buf_resize(out, slash ? (size_t)(slash - out->data) : 0);
        } else if (is_open || len > 1 || (len == 1 && text[at] != '.')) {
            buf_add_char(out, '/');
            buf_add(out, len ? text + at : "", len);
        }
        at += len + 1;
    }
}

bool path_is_system_directory(struct known_text path)
{
    static const char *const directories[] = {"",      "/bin", "/dev",     "/etc",     "/home",
                                              "/proc", "/usr", "/usr/bin", "/usr/lib", "/var"};
    if (!path.is_whole || path.start.len == 0 || *path.start.data != '/')
        return false;
    AUTO_BUF struct buf resolved = {0};
    path_add_resolved(&resolved, path);
    return name_index(directories, LEN(directories), buf_text(&resolved)) >= 0;
}

static enum target_status judge_whole(const struct lint_terms *terms, const char *path)
{
    const char *relative = path_beneath(path, JAIL_WORKSPACE "/");
    if (relative && sorted_strings_have(&terms->read_only, relative))
        return TARGET_READ_ONLY_INPUT;
    for (size_t i = 0; i < LEN(writable_dirs); i++) {
        size_t len = strlen(writable_dirs[i]) - 1;
        if (strncmp(path, writable_dirs[i], len) == 0 && (!path[len] || path[len] == '/'))
            return TARGET_ALLOWED;
    }
    bool is_device = name_index(writable_devices, LEN(writable_devices), path) >= 0;
    return is_device ? TARGET_ALLOWED : TARGET_NOT_WRITABLE;
}

/* What follows a known directory is taken to stay in it. */
static enum target_status judge_start(const char *start)
{
    if (ends_with(start, "/.."))
        return TARGET_UNKNOWN;
    for (size_t i = 0; i < LEN(writable_dirs); i++) {
        if (starts_with(start, writable_dirs[i]))
            return TARGET_ALLOWED;
        if (starts_with(writable_dirs[i], start))
            return TARGET_UNKNOWN;
    }
    for (size_t i = 0; i < LEN(writable_devices); i++)
        if (starts_with(writable_devices[i], start))
            return TARGET_UNKNOWN;
    return TARGET_NOT_WRITABLE;
}

enum target_status judge_write(const struct lint_terms *terms, struct known_text path,
                               struct buf *name)
{
    if (path.start.len == 0)
        return path.is_whole ? TARGET_ALLOWED : TARGET_UNKNOWN;
    if (*path.start.data != '/')
        buf_add_text(name, JAIL_WORKSPACE);
    path_add_resolved(name, path);
    if (name->len == 0)
        buf_add_char(name, '/');
    return path.is_whole ? judge_whole(terms, buf_text(name)) : judge_start(buf_text(name));
}
