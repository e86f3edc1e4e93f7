/* The part of the view that every sandbox has. It is a list of what to show, because /usr holds
 * more than programs: /usr/src/app and /usr/local/etc are where secrets live. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "backend/local/view.h"
#include "core/os/fd.h"

static const char *const host_paths[] = {
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/include",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/share",
    "/usr/local/include",
    /* What packages generate from their files in /usr when they are installed. */
    "/var/cache/fontconfig",
    "/var/lib/aspell",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/ghostscript",
    "/var/lib/texmf",
};

/* Links into /usr on most systems, and directories on the rest. */
static const char *const top_dirs[] = {"/bin", "/sbin", "/lib", "/lib32", "/lib64"};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static const struct view_entry made_up[] = {
    {VIEW_LINK, "/dev/fd", "/proc/self/fd"},
    {VIEW_LINK, "/dev/stdin", "/proc/self/fd/0"},
    {VIEW_LINK, "/dev/stdout", "/proc/self/fd/1"},
    {VIEW_LINK, "/dev/stderr", "/proc/self/fd/2"},
    {VIEW_LINK, "/dev/ptmx", "pts/ptmx"},
    {VIEW_LINK, "/etc/mtab", "../proc/self/mounts"},
    {VIEW_LINK, "/var/tmp", "../tmp"},
    {VIEW_TEXT, "/etc/passwd",
     "root:x:0:0::/:/usr/sbin/nologin\n"
     "sandbox:x:1000:1000::" JAIL_HOME ":/bin/sh\n"
     "nobody:x:65534:65534::/:/usr/sbin/nologin\n"},
    {VIEW_TEXT, "/etc/group", "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n"},
    {VIEW_TEXT, "/etc/hosts",
     "127.0.0.1 localhost " JAIL_HOSTNAME "\n::1 localhost ip6-localhost ip6-loopback\n"},
    {VIEW_TEXT, "/etc/hostname", JAIL_HOSTNAME "\n"},
    {VIEW_TEXT, "/etc/resolv.conf", "nameserver 127.0.0.1\n"},
    {VIEW_TEXT, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
};
_Static_assert(JAIL_ID == 1000, "the passwd and group entries above spell it out");

void view_add(struct pool *pool, struct view *view, enum view_kind kind, const char *path,
              const char *source)
{
    POOL_PUSH(pool, view, (struct view_entry){kind, path, source, -1});
}

void view_add_all(struct pool *pool, struct view *view, const struct view *more)
{
    for (size_t i = 0; i < more->count; i++)
        POOL_PUSH(pool, view, more->items[i]);
}

void view_add_file(struct pool *pool, struct view *view, const char *path, struct bytes content)
{
    POOL_PUSH(
        pool, view,
        (struct view_entry){VIEW_TEXT, path, content.len ? content.data : "", -1, content.len});
}

/* A cross compiler has its target's headers and libraries in /usr/TRIPLET. */
static void add_cross_toolchains(struct pool *pool, struct view *view)
{
    AUTO_DIR DIR *listing = opendir("/usr");
    for (const char *name; listing && (name = dir_next(listing));) {
        if (!strchr(name, '-') || access(pool_printf(pool, "/usr/bin/%s-ld", name), F_OK) != 0)
            continue;
        const char *path = pool_printf(pool, "/usr/%s", name);
        view_add(pool, view, VIEW_BIND_IF_THERE, path, path);
    }
}

void view_add_system(struct pool *pool, struct view *view)
{
    for (size_t i = 0; i < LEN(host_paths); i++)
        view_add(pool, view, VIEW_BIND_IF_THERE, host_paths[i], host_paths[i]);
    add_cross_toolchains(pool, view);
    for (size_t i = 0; i < LEN(top_dirs); i++) {
        char target[NAME_MAX];
        ssize_t len = readlink(top_dirs[i], target, sizeof target);
        if (len > 0)
            view_add(pool, view, VIEW_LINK, top_dirs[i], pool_strndup(pool, target, (size_t)len));
        else
            view_add(pool, view, VIEW_BIND_IF_THERE, top_dirs[i], top_dirs[i]);
    }
    for (size_t i = 0; i < LEN(devices); i++)
        view_add(pool, view, VIEW_DEVICE, devices[i], devices[i]);
    for (size_t i = 0; i < LEN(made_up); i++)
        view_add(pool, view, made_up[i].kind, made_up[i].path, made_up[i].source);
}
