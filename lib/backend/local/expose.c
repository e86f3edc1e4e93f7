/* Adds a runtime's own files to the view, and nothing that lies beside them. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "backend/local/view.h"
#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"
#include "core/os/fd.h"

/* In a sandbox /var/tmp is a link to /tmp. */
static const char *place_inside(const char *path)
{
    return starts_with(path, "/var/tmp/") ? path + strlen("/var") : path;
}

bool view_shows(const struct view *view, const char *path)
{
    path = place_inside(path);
    for (size_t i = 0; i < view->count; i++)
        if (view->items[i].kind != VIEW_DIR && path_beneath(path, view->items[i].path))
            return true;
    return false;
}

static bool show(struct pool *pool, struct view *view, enum view_kind kind, const char *path,
                 const char *source, struct error *err)
{
    static const char *const own_places[] = {JAIL_WORKSPACE, JAIL_HOME, "/tmp",
                                             "/dev/shm",     "/proc",   "/etc/passwd"};
    path = place_inside(path);
    if (view_shows(view, path))
        return true;
    for (size_t i = 0; i < LEN(own_places); i++)
        if (path_beneath(own_places[i], path))
            return fail(err, REASON_RUNTIME_MISSING,
                        "cannot show the host's %s, which would hide the sandbox's %s; name "
                        "something narrower",
                        path, own_places[i]);
    size_t kept = 0;
    for (size_t i = 0; i < view->count; i++)
        if (!path_beneath(view->items[i].path, path))
            view->items[kept++] = view->items[i];
    view->count = kept;
    view_add(pool, view, kind, path, source);
    return true;
}

/* The kernel follows ".." only out of a directory that exists. */
static const char *step_up(struct pool *pool, struct view *view, const char *dir)
{
    if (dir[1] && !view_shows(view, dir))
        view_add(pool, view, VIEW_DIR, dir, NULL);
    return path_dirname(pool, dir);
}

/* Resolves `path` as the kernel does, showing each link on the way. `names` receives every name
 * that the last component takes; the final one is the thing itself. */
static bool follow(struct pool *pool, struct view *view, const char *path, struct strings *names,
                   struct error *err)
{
    enum { LINKS_MAX = 40 };
    const char *here = "/";
    size_t links = 0;
    for (const char *rest = path; *(rest += strspn(rest, "/"));) {
        const char *name = pool_strndup(pool, rest, strcspn(rest, "/"));
        rest += strlen(name);
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
            here = name[1] ? step_up(pool, view, here) : here;
            continue;
        }
        const char *next = path_join(pool, here, name);
        char text[PATH_MAX];
        ssize_t len = readlink(next, text, sizeof text);
        if (len < 0 && errno == EINVAL) {
            here = next;
            continue;
        }
        if (len >= 0)
            errno = ELOOP;
        if (len < 0 || ++links > LINKS_MAX)
            return fail_errno(err, REASON_RUNTIME_MISSING, "cannot find the runtime's %s", path);

        const char *target = pool_strndup(pool, text, (size_t)len);
        if (!show(pool, view, VIEW_LINK, next, target, err))
            return false;
        if (!*rest)
            strings_add(pool, names, next);
        here = *target == '/' ? "/" : here;
        rest = pool_printf(pool, "%s%s", target, rest);
    }
    strings_add(pool, names, here);
    return true;
}

bool view_expose(struct pool *pool, struct view *view, const char *path, struct error *err)
{
    struct strings names = {0};
    if (!follow(pool, view, path, &names, err))
        return false;
    const char *real = names.items[names.count - 1];
    return show(pool, view, VIEW_BIND, real, real, err);
}

bool prefix_is_personal(struct pool *pool, const char *prefix)
{
    const char *home = path_from_env("HOME");
    home = home ? path_resolve(pool, home) : NULL;
    return (home && strcmp(prefix, home) == 0) || strcmp(path_basename(prefix), ".local") == 0;
}

static bool holds_python(const char *dir)
{
    AUTO_DIR DIR *listing = opendir(dir);
    for (const char *name; listing && (name = dir_next(listing));)
        if (interpreter_language(name) == LINT_PYTHON)
            return true;
    return false;
}

/* An environment may lie in a project that untrusted code wrote, so a part that is a link, as lib64
 * is to lib, shows nothing new. */
static bool expose_parts(struct pool *pool, struct view *view, const char *prefix,
                         struct names parts, struct error *err)
{
    struct pairs links = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const char *path = path_join(pool, prefix, parts.items[i]);
        const char *real = path_resolve(pool, path);
        if (real && strcmp(real, path) != 0)
            pairs_set(pool, &links, path, real);
        else if (real && !show(pool, view, VIEW_BIND, path, path, err))
            return false;
    }
    for (const struct pair *link = links.items; link < links.items + links.count; link++) {
        if (!view_shows(view, link->value))
            return fail(err, REASON_RUNTIME_MISSING,
                        "%s leads out of its installation, to %s" FIX_MARK
                        "if programs may read that, name it in the runtime's paths in the policy",
                        link->name, link->value);
        if (!view_expose(pool, view, link->name, err))
            return false;
    }
    return true;
}

/* The directory of the interpreter that a virtualenv was made from. */
static const char *base_of_virtualenv(struct pool *pool, const char *prefix)
{
    char text[4096] = "\n";
    if (!file_read_text(AT_FDCWD, path_join(pool, prefix, "pyvenv.cfg"), text + 1, sizeof text - 1))
        return NULL;
    const char *value = strstr(text, "\nhome");
    if (!value)
        return NULL;
    value += strlen("\nhome");
    value += strspn(value, " =");
    return *value == '/' ? pool_strndup(pool, value, strcspn(value, "\r\n")) : NULL;
}

bool view_expose_installation(struct pool *pool, struct view *view, const char *bin,
                              struct error *err)
{
    static const char *const parts[] = {
        "bin", "lib",     "lib64", "pyvenv.cfg", "share",
        "ssl", "libexec", "fonts", "etc/fonts",  "var/cache/fontconfig"};
    enum { CONDA_ONLY = 6 }; /* the last ones: its libraries keep their data there */

    struct strings names = {0};
    if (!follow(pool, view, bin, &names, err))
        return false;
    bin = names.items[names.count - 1];
    const char *prefix = path_dirname(pool, bin);
    if (view_shows(view, bin) || strcmp(path_basename(bin), "bin") != 0 ||
        prefix_is_personal(pool, prefix))
        return true;

    const bool is_conda = access(path_join(pool, prefix, "conda-meta"), F_OK) == 0;
    const size_t count = LEN(parts) - (is_conda ? 0 : CONDA_ONLY);
    if (!expose_parts(pool, view, prefix, (struct names){parts, count}, err))
        return false;
    const char *base = base_of_virtualenv(pool, prefix);
    return !base || !holds_python(base) || view_expose_base(pool, view, base, err);
}

bool view_expose_base(struct pool *pool, struct view *view, const char *bin, struct error *err)
{
    return access(path_join(pool, bin, "../pyvenv.cfg"), F_OK) == 0 ||
           view_expose_installation(pool, view, bin, err);
}

bool view_expose_program(struct pool *pool, struct view *view, const char *path, struct error *err)
{
    struct strings names = {0};
    if (!follow(pool, view, path, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *dir = path_dirname(pool, names.items[i]);
        if (!view_shows(view, dir) && !view_expose_installation(pool, view, dir, err))
            return false;
    }
    const char *real = names.items[names.count - 1];
    return show(pool, view, VIEW_BIND, real, real, err);
}
