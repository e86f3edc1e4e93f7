#include "backend/local/membership.h"

#include <fcntl.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

const char *const controller_names[CONTROLLER_COUNT] = {"memory", "pids", "cpu", "cpuacct",
                                                        "freezer"};

bool has_word(const char *list, const char *word)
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

struct membership membership_find(struct pool *pool)
{
    AUTO_BUF struct buf cgroups = {0};
    AUTO_BUF struct buf mounts = {0};
    return file_read(AT_FDCWD, "/proc/self/cgroup", MIB, &cgroups) &&
                   file_read(AT_FDCWD, "/proc/self/mountinfo", 64 * MIB, &mounts)
               ? membership_parse(pool, cgroups.data, mounts.data)
               : (struct membership){0};
}
