#include "backend/local/cgroup_host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "backend/local/scope.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static const char *const controller_names[CONTROLLER_COUNT] = {"memory", "pids", "cpu", "cpuacct",
                                                               "freezer"};

/* Whether a list of controllers has that one. */
static bool has_word(const char *list, const char *word)
{
    static const char separators[] = " ,\n";
    for (size_t len; (len = strcspn(list += strspn(list, separators), separators)) > 0; list += len)
        if (len == strlen(word) && starts_with(list, word))
            return true;
    return false;
}

/* Not yet as directories, but as /proc/self/cgroup names them. */
static struct membership read_names(struct pool *pool, char *cgroups)
{
    struct membership names = {0};
    for (char *rest = cgroups, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || starts_with(line, "/..")) /* outside this cgroup namespace */
            continue;
        if (!*controllers)
            names.v2 = pool_strdup(pool, line);
        for (size_t i = 0; i < CONTROLLER_COUNT; i++)
            if (has_word(controllers, controller_names[i]))
                names.v1[i] = pool_strdup(pool, line);
    }
    return names;
}

/* mountinfo writes a space or a backslash as \ooo. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        *to = *from++;
        if (*to == '\\' && strspn(from, "01234567") >= 3) {
            *to = (char)((from[0] - '0') << 6 | (from[1] - '0') << 3 | (from[2] - '0'));
            from += 3;
        }
    }
    *to = '\0';
    return text;
}

static void locate(struct pool *pool, const char *name, const char *root, const char *mount_point,
                   const char **dir)
{
    const char *rest = name ? path_beneath(name, root) : NULL;
    if (rest) /* a later mount may hide an earlier one */
        *dir = path_join(pool, mount_point, rest);
}

struct membership membership_parse(struct pool *pool, char *cgroups, char *mounts)
{
    const struct membership names = read_names(pool, cgroups);
    struct membership dirs = {0};
    for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
        char *fields[5];
        for (size_t i = 0; i < LEN(fields); i++)
            fields[i] = strsep(&line, " ");
        const char *type = line ? strstr(line, " - cgroup") : NULL;
        if (!type)
            continue;
        const char *root = unescape(fields[3]);
        const char *mount_point = unescape(fields[4]);
        if (starts_with(type, " - cgroup2 "))
            locate(pool, names.v2, root, mount_point, &dirs.v2);
        for (size_t i = 0; i < CONTROLLER_COUNT; i++)
            if (has_word(strrchr(type, ' '), controller_names[i]))
                locate(pool, names.v1[i], root, mount_point, &dirs.v1[i]);
    }
    return dirs;
}

static struct membership membership_find(struct pool *pool)
{
    AUTO_BUF struct buf cgroups = {0};
    AUTO_BUF struct buf mounts = {0};
    return file_read(AT_FDCWD, "/proc/self/cgroup", MIB, &cgroups) &&
                   file_read(AT_FDCWD, "/proc/self/mountinfo", 64 * MIB, &mounts)
               ? membership_parse(pool, cgroups.data, mounts.data)
               : (struct membership){0};
}

static const char runner_leaf[] = "sbx-runner";

static bool give_up(struct pool *pool, struct cgroup_host *host, const char *path, const char *why)
{
    if (!host->why_not)
        host->why_not = pool_printf(pool, "%s %s", path, why);
    return false;
}

static const char *find_obstacle(int fd, bool is_v2)
{
    struct statfs kind;
    struct stat procs;
    if (fd < 0)
        return errno == ENOENT ? "does not exist" : "cannot be opened";
    if (fstatfs(fd, &kind) != 0 ||
        kind.f_type != (is_v2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC))
        return is_v2 ? "is not a version 2 cgroup" : "is not a cgroup";
    if (faccessat(fd, ".", W_OK, 0) != 0 || (is_v2 && faccessat(fd, "cgroup.procs", W_OK, 0) != 0))
        return "is not writable";
    /* init starts the program there, and in its namespace root has no right to others' files. */
    if (is_v2 && geteuid() == 0 &&
        (fstatat(fd, "cgroup.procs", &procs, 0) != 0 || procs.st_uid != 0))
        return "belongs to another user";
    return NULL;
}

/* Controllers that are mounted together share one hierarchy. */
static const struct hierarchy *open_hierarchy(struct pool *pool, struct cgroup_host *host,
                                              const char *path, bool is_v2)
{
    for (size_t i = 0; i < host->count; i++)
        if (strcmp(host->hierarchies[i].path, path) == 0)
            return &host->hierarchies[i];
    int fd = fd_keep(pool, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const char *obstacle = find_obstacle(fd, is_v2);
    if (obstacle) {
        give_up(pool, host, path, obstacle);
        return NULL;
    }
    host->hierarchies[host->count] = (struct hierarchy){path, fd, is_v2};
    return &host->hierarchies[host->count++];
}

static bool move_self(int cgroup, const char *leaf)
{
    AUTO_POOL struct pool pool = {0};
    return file_write_text(cgroup, path_join(&pool, leaf, "cgroup.procs"), "0");
}

/* Only the root may both hold processes and hand out controllers. */
static bool vacate(struct pool *pool, struct cgroup_host *host, const struct hierarchy *v2)
{
    char members[64];
    if (faccessat(v2->fd, "cgroup.type", F_OK, 0) != 0 ||
        (file_read_text(v2->fd, "cgroup.procs", members, sizeof members) && !*members))
        return true;
    if (strcmp(members, pool_printf(pool, "%d\n", getpid())) != 0)
        return give_up(pool, host, v2->path,
                       "holds other processes, so it cannot limit cgroups beneath it");
    if (mkdirat(v2->fd, runner_leaf, 0755) != 0 && errno != EEXIST)
        return give_up(pool, host, v2->path, "takes no cgroup beneath it");
    host->vacated = v2;
    return move_self(v2->fd, runner_leaf) || give_up(pool, host, v2->path, "cannot be left");
}

/* The lock tells a runner that is leaving that the controllers are still in use. */
static bool share(struct pool *pool, struct cgroup_host *host, const struct hierarchy *v2)
{
    enum { TRIES = 200, PAUSE_US = 5000 };
    for (int i = 0; i < TRIES; i++) {
        if (flock(v2->fd, LOCK_SH | LOCK_NB) == 0)
            return true;
        usleep(PAUSE_US);
    }
    return give_up(pool, host, v2->path, "is locked by another process");
}

static void use_v2(struct pool *pool, struct cgroup_host *host, const char *path)
{
    const struct hierarchy *v2 = open_hierarchy(pool, host, path, true);
    char offered[256];
    char enabled[256];
    if (!v2 || !share(pool, host, v2) ||
        !file_read_text(v2->fd, "cgroup.controllers", offered, sizeof offered) ||
        !file_read_text(v2->fd, "cgroup.subtree_control", enabled, sizeof enabled))
        return;

    struct strings lacking = {0};
    for (size_t i = 0; i < CONTROLLER_CPU_USAGE; i++) {
        const char *name = controller_names[i];
        if (host->of[i])
            continue;
        if (!has_word(offered, name))
            strings_add(pool, &lacking, name);
        else if (vacate(pool, host, v2) &&
                 (has_word(enabled, name) || file_write_text(v2->fd, "cgroup.subtree_control",
                                                             pool_printf(pool, "+%s", name))))
            host->of[i] = v2;
        else
            give_up(pool, host, path, pool_printf(pool, "cannot hand out the %s controller", name));
        if (host->of[i] && !host->of[CONTROLLER_CPU_USAGE])
            host->of[CONTROLLER_CPU_USAGE] = v2; /* every version 2 cgroup counts it */
    }
    AUTO_BUF struct buf names = {0};
    text_add_choices(&names, lacking.items, lacking.count);
    if (lacking.count > 0)
        give_up(pool, host, path,
                pool_printf(pool, "was not given the %s controller", buf_text(&names)));
}

static bool has_none(const struct cgroup_host *host)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (host->of[i])
            return false;
    return !host->vacated;
}

static void use_scope(struct pool *pool, struct cgroup_host *host, const char *own)
{
    struct error why;
    if (!scope_enter(pool, own, &why)) {
        host->why_not = pool_printf(pool, "%s, and sbx-run got no scope from systemd: %s",
                                    host->why_not ?: own, why.message);
        return;
    }
    *host = (struct cgroup_host){0};
    use_v2(pool, host, membership_find(pool).v2 ?: own);
    host->vacated = NULL; /* systemd removes the scope, with all that is in it */
}

/* Every version 2 cgroup has one, and the better one: what it has frozen can still be killed, and
 * version 1 patches the kernel's code each time, which takes most of a millisecond. */
static const struct hierarchy *find_freezer(struct pool *pool, struct cgroup_host *host,
                                            const struct membership *dirs)
{
    for (size_t i = 0; i < host->count; i++)
        if (host->hierarchies[i].is_v2)
            return &host->hierarchies[i];
    const char *v1_path = dirs->v1[CONTROLLER_FREEZER];
    const struct hierarchy *v2 = dirs->v2 ? open_hierarchy(pool, host, dirs->v2, true) : NULL;
    return v2 || !v1_path ? v2 : open_hierarchy(pool, host, v1_path, false);
}

bool cgroup_host_is_whole(const struct cgroup_host *host)
{
    return host->of[CONTROLLER_MEMORY] && host->of[CONTROLLER_PIDS] && host->of[CONTROLLER_CPU];
}

static bool use_named(struct pool *pool, const char *named, struct cgroup_host *host,
                      struct error *err)
{
    const char *path = path_resolve(pool, named);
    use_v2(pool, host, path ? path : named);
    host->of[CONTROLLER_FREEZER] = find_freezer(pool, host, &(struct membership){0});
    return host->of[CONTROLLER_CPU_USAGE] ||
           fail(err, REASON_ISOLATION, "cannot use the cgroup that was named: %s",
                host->why_not ? host->why_not : "it cannot be read");
}

static void use_own(struct pool *pool, const struct membership *dirs, bool may_enter_scope,
                    struct cgroup_host *host)
{
    for (size_t i = 0; i < CONTROLLER_FREEZER; i++)
        if (dirs->v1[i])
            host->of[i] = open_hierarchy(pool, host, dirs->v1[i], false);
    const struct hierarchy *cpu = host->of[CONTROLLER_CPU];
    if (cpu && faccessat(cpu->fd, "cpu.cfs_quota_us", F_OK, 0) != 0) {
        host->of[CONTROLLER_CPU] = NULL;
        give_up(pool, host, cpu->path, "has no CPU quotas");
    }
    if (dirs->v2 && !cgroup_host_is_whole(host))
        use_v2(pool, host, dirs->v2);
    if (may_enter_scope && dirs->v2 && !dirs->v1[CONTROLLER_MEMORY] && has_none(host) &&
        scope_is_possible(dirs->v2))
        use_scope(pool, host, dirs->v2);
    if (!cgroup_host_is_whole(host))
        give_up(pool, host, "the host", "has not mounted the cgroup controllers here");
    host->of[CONTROLLER_FREEZER] = find_freezer(pool, host, dirs);
}

bool cgroup_host_open(struct pool *pool, const char *named, struct cgroup_host *host,
                      struct error *err)
{
    *host = (struct cgroup_host){0};
    if (named)
        return use_named(pool, named, host, err);
    const struct membership dirs = membership_find(pool);
    use_own(pool, &dirs, true, host);
    return true;
}

/* A scope lasts while it holds any process, so the runner's serves. */
bool cgroup_host_inherit(struct pool *pool, const char *named, struct cgroup_host *host,
                         struct error *err)
{
    *host = (struct cgroup_host){0};
    struct membership dirs = membership_find(pool);
    const bool is_in_leaf = dirs.v2 && is_same_text(path_basename(dirs.v2), runner_leaf);
    if (is_in_leaf)
        dirs.v2 = path_dirname(pool, dirs.v2);
    if (!named)
        use_own(pool, &dirs, false, host);
    else if (!use_named(pool, named, host, err))
        return false;
    for (size_t i = 0; is_in_leaf && i < host->count; i++)
        if (is_same_text(host->hierarchies[i].path, dirs.v2))
            host->vacated = &host->hierarchies[i];
    return true;
}

/* Leaves the cgroup as it was found, so that the next process can join it. */
void cgroup_host_close(struct cgroup_host *host)
{
    const struct hierarchy *v2 = host->vacated;
    if (!v2 || flock(v2->fd, LOCK_EX | LOCK_NB) != 0)
        return;
    (void)!file_write_text(v2->fd, "cgroup.subtree_control", "-memory -pids -cpu");
    if (move_self(v2->fd, "."))
        (void)unlinkat(v2->fd, runner_leaf, AT_REMOVEDIR);
    host->vacated = NULL;
}
