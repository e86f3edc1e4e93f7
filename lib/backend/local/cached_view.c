/* The parts of a view that are written once and cached, so that a start pays one mount for each:
 * /etc and /sys, with what the host's have that is harmless, and the mount points of /usr. */
#include <inttypes.h>
#include <sys/stat.h>

#include "backend/local/cache.h"
#include "backend/local/etc_files.h"
#include "backend/local/jvm.h"
#include "backend/local/sys_files.h"
#include "backend/local/view.h"
#include "core/base/path.h"

static const char *const cached_tops[] = {"/etc", "/sys", "/usr"};

struct content {
    struct files own; /* the view's entries, which win over the host's files */
    int64_t cpu_count;
};

static bool is_cached(const struct view_entry *entry)
{
    for (size_t i = 0; i < LEN(cached_tops); i++)
        if (path_beneath(entry->path, cached_tops[i]))
            return true;
    return false;
}

static bool is_mount(const struct view_entry *entry)
{
    return entry->kind == VIEW_BIND || entry->kind == VIEW_BIND_IF_THERE;
}

/* A mount needs only something of its type to cover. */
static struct file file_of(const struct view_entry *entry)
{
    struct stat info;
    if (entry->kind == VIEW_DIR || entry->kind == VIEW_BIND_IF_THERE ||
        (is_mount(entry) && stat(entry->source, &info) == 0 && S_ISDIR(info.st_mode)))
        return (struct file){entry->path, bytes_of(""), .kind = FILE_DIR};
    return (struct file){entry->path, bytes_of(is_mount(entry) ? "" : entry->source),
                         .kind = entry->kind == VIEW_LINK ? FILE_LINK : FILE_PLAIN};
}

static bool collides(const struct files *own, const char *path)
{
    for (const struct file *file = own->items; file < own->items + own->count; file++)
        if (path_beneath(file->path, path) ||
            (file->kind != FILE_DIR && path_beneath(path, file->path)))
            return true;
    return false;
}

static struct files with_hosts_files(struct pool *pool, const struct content *content)
{
    const struct files *own = &content->own;
    struct files host = {0};
    struct files all = {0};
    etc_files_collect(pool, &host);
    sys_files_collect(pool, content->cpu_count, &host);
    for (size_t i = 0; i < own->count; i++)
        POOL_PUSH(pool, &all, own->items[i]);
    for (size_t i = 0; i < host.count; i++)
        if (!collides(own, host.items[i].path))
            POOL_PUSH(pool, &all, host.items[i]);
    return all;
}

static struct files list_files(struct pool *pool, const void *content)
{
    struct files all = with_hosts_files(pool, content);
    jvm_collect(pool, &all);
    return all;
}

static void list_sources(struct pool *pool, struct strings *out)
{
    etc_files_sources(pool, out);
    jvm_sources(pool, out);
}

/* Without a cache, init writes every file at each start. */
static void add_each(struct pool *pool, struct view *view, const struct content *content)
{
    const struct files all = with_hosts_files(pool, content);
    for (const struct file *file = all.items; file < all.items + all.count; file++)
        if (file->kind == FILE_PLAIN)
            view_add_file(pool, view, file->path, file->content);
        else
            view_add(pool, view, file->kind == FILE_LINK ? VIEW_LINK : VIEW_DIR, file->path,
                     file->content.data);
}

bool view_add_cached(struct pool *pool, struct view *view, const struct machine *machine)
{
    struct content content = {.cpu_count = machine->cpu_count};
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%" PRId64 "\n", content.cpu_count);
    for (size_t i = 0; i < view->count; i++)
        if (is_cached(&view->items[i])) {
            const struct file file = file_of(&view->items[i]);
            POOL_PUSH(pool, &content.own, file);
            buf_printf(&key, "%d %s %zu %s\n", file.kind, file.path, file.content.len,
                       file.content.data);
        }
    const char *root =
        cache_get(pool, &(struct cache_recipe){buf_text(&key), list_sources, list_files, &content});

    const struct view before = *view;
    *view = (struct view){0};
    for (size_t i = 0; root && i < LEN(cached_tops); i++)
        view_add(pool, view, VIEW_BIND, cached_tops[i], path_join(pool, root, cached_tops[i] + 1));
    if (!root)
        add_each(pool, view, &content);
    for (size_t i = 0; i < before.count; i++)
        if (is_mount(&before.items[i]) || !is_cached(&before.items[i]))
            POOL_PUSH(pool, view, before.items[i]);
    view_add(pool, view, VIEW_TEXT, MEMORY_LIMIT_FILE,
             pool_printf(pool, "%" PRId64 "\n", machine->memory_bytes));
    if (root)
        jvm_add_to_view(pool, view, root, machine);
    return root != NULL;
}
