#include "backend/local/jvm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

#define JVM_DIR "/usr/lib/jvm"
#define COPIES_DIR "/etc/.sbx-jvm" /* where no path of a policy is, to hide it or be a link */
#define FLAGS_FILE LIMITS_DIRECTORY "/jvm.flags"

/* Links between them are left out, as is whatever is laid out otherwise than since Java 9. */
static struct strings installed(struct pool *pool)
{
    struct strings names = {0};
    AUTO_DIR DIR *dir = opendir(JVM_DIR);
    for (const char *name; dir && (name = dir_next(dir));) {
        const char *bin = pool_printf(pool, JVM_DIR "/%s/bin", name);
        if (is_word(name, "+-._") && is_same_text(path_resolve(pool, bin), bin) &&
            access(path_join(pool, bin, "../lib/libjli.so"), F_OK) == 0)
            strings_add(pool, &names, pool_strdup(pool, name));
    }
    return names;
}

/* By bash, since dash drops the variables whose names hold a dot. */
static struct bytes script_for(struct pool *pool, const char *launcher)
{
    const char *prefix = is_same_text(path_basename(launcher), "java") ? "" : "-J";
    return bytes_of(pool_printf(pool, "#!/bin/bash\nexec %s %s-XX:Flags=" FLAGS_FILE " \"$@\"\n",
                                launcher, prefix));
}

/* All of bin or nothing, since the scripts' directory hides it. */
static void collect_one(struct pool *pool, const char *name, struct files *out)
{
    const char *home = path_join(pool, JVM_DIR, name);
    const char *copy = path_join(pool, COPIES_DIR, name);
    /* A launcher finds the rest of its JVM from where it is. */
    struct files made = {0};
    POOL_PUSH(pool, &made,
              (struct file){path_join(pool, copy, "lib"), bytes_of(path_join(pool, home, "lib")),
                            .kind = FILE_LINK});
    AUTO_DIR DIR *dir = opendir(path_join(pool, home, "bin"));
    for (const char *tool; dir && (tool = dir_next(dir));) {
        AUTO_BUF struct buf content = {0};
        if (!is_word(tool, "-._") || !file_read(dirfd(dir), tool, MIB, &content))
            return;
        const bool is_launcher = memmem(content.data, content.len, "JLI_Launch", 10) != NULL;
        const char *launcher = pool_printf(pool, "%s/bin/%s", copy, tool);
        const struct bytes original = buf_keep(&content, pool);
        POOL_PUSH(pool, &made, (struct file){launcher, original, .is_executable = true});
        POOL_PUSH(pool, &made,
                  (struct file){pool_printf(pool, "%s/scripts/%s", copy, tool),
                                is_launcher ? script_for(pool, launcher) : original,
                                .is_executable = true});
    }
    for (size_t i = 0; made.count > 1 && i < made.count; i++)
        POOL_PUSH(pool, out, made.items[i]);
}

void jvm_collect(struct pool *pool, struct files *out)
{
    const struct strings names = installed(pool);
    for (size_t i = 0; i < names.count && access("/bin/bash", X_OK) == 0; i++)
        collect_one(pool, names.items[i], out);
}

void jvm_sources(struct pool *pool, struct strings *out)
{
    const struct strings names = installed(pool);
    strings_add(pool, out, JVM_DIR);
    for (size_t i = 0; i < names.count; i++)
        strings_add(pool, out, pool_printf(pool, JVM_DIR "/%s/bin", names.items[i]));
}

void jvm_add_to_view(struct pool *pool, struct view *view, const char *root,
                     const struct machine *machine)
{
    enum { HEAP_PERCENT = 70 }; /* a JVM's own quarter is for a host that it shares */
    AUTO_DIR DIR *dir = opendir(pool_printf(pool, "%s" COPIES_DIR, root));
    if (!dir)
        return;
    for (const char *name; (name = dir_next(dir));)
        view_add(pool, view, VIEW_BIND, pool_printf(pool, JVM_DIR "/%s/bin", name),
                 pool_printf(pool, "%s" COPIES_DIR "/%s/scripts", root, name));
    view_add(pool, view, VIEW_TEXT, FLAGS_FILE,
             pool_printf(pool,
                         "MaxRAM=%" PRId64 "\nMaxRAMPercentage=%d\nActiveProcessorCount=%" PRId64
                         "\n",
                         machine->memory_bytes, HEAP_PERCENT, machine->cpu_count));
}
