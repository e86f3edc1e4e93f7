/* A sandbox's /etc: what the host's has that is no secret, with the view's own entries laid over
 * it. It is written once and cached, so that a start pays for one mount. */
#include <sys/stat.h>

#include "base/path.h"
#include "local/cache.h"
#include "local/etc_files.h"
#include "local/jvm.h"
#include "local/view.h"

static bool is_mount(const struct view_entry *entry)
{
    return entry->kind == VIEW_BIND || entry->kind == VIEW_BIND_IF_THERE;
}

/* A mount needs only something of its type to cover. */
static struct file file_of(const struct view_entry *entry)
{
    struct stat info;
    if (entry->kind == VIEW_FOLDER ||
        (is_mount(entry) && stat(entry->source, &info) == 0 && S_ISDIR(info.st_mode)))
        return (struct file){entry->path, bytes_of(""), .kind = FILE_FOLDER};
    return (struct file){entry->path, bytes_of(is_mount(entry) ? "" : entry->source),
                         .kind = entry->kind == VIEW_LINK ? FILE_LINK : FILE_PLAIN};
}

static bool collides(const struct files *own, const char *path)
{
    for (const struct file *file = own->items; file < own->items + own->count; file++)
        if (path_beneath(file->path, path) ||
            (file->kind != FILE_FOLDER && path_beneath(path, file->path)))
            return true;
    return false;
}

static struct files with_hosts_files(struct pool *pool, const struct files *own)
{
    struct files host = {0};
    struct files all = {0};
    etc_files_collect(pool, &host);
    for (size_t i = 0; i < own->count; i++)
        POOL_PUSH(pool, &all, own->items[i]);
    for (size_t i = 0; i < host.count; i++)
        if (!collides(own, host.items[i].path))
            POOL_PUSH(pool, &all, host.items[i]);
    return all;
}

static struct files list_files(struct pool *pool, const void *own)
{
    struct files all = with_hosts_files(pool, own);
    jvm_collect(pool, &all);
    return all;
}

static void list_sources(struct pool *pool, struct strings *out)
{
    etc_files_sources(pool, out);
    jvm_sources(pool, out);
}

/* Without a cache, init writes every file at each start. */
static void add_each(struct pool *pool, struct view *view, const struct files *own)
{
    const struct files all = with_hosts_files(pool, own);
    for (const struct file *file = all.items; file < all.items + all.count; file++)
        if (file->kind == FILE_PLAIN)
            view_add_file(pool, view, file->path, file->content);
        else
            view_add(pool, view, file->kind == FILE_LINK ? VIEW_LINK : VIEW_FOLDER, file->path,
                     file->content.data);
}

bool view_add_etc(struct pool *pool, struct view *view, const struct machine *machine)
{
    struct files own = {0};
    AUTO_BUF struct buf key = {0};
    for (size_t i = 0; i < view->count; i++)
        if (path_beneath(view->items[i].path, "/etc")) {
            const struct file file = file_of(&view->items[i]);
            POOL_PUSH(pool, &own, file);
            buf_printf(&key, "%d %s %zu %s\n", file.kind, file.path, file.content.len,
                       file.content.data);
        }
    const char *root =
        cache_get(pool, &(struct cache_recipe){buf_text(&key), list_sources, list_files, &own});

    const struct view before = *view;
    *view = (struct view){0};
    if (root)
        view_add(pool, view, VIEW_BIND, "/etc", path_join(pool, root, "etc"));
    else
        add_each(pool, view, &own);
    for (size_t i = 0; i < before.count; i++)
        if (is_mount(&before.items[i]) || !path_beneath(before.items[i].path, "/etc"))
            POOL_PUSH(pool, view, before.items[i]);
    if (root)
        jvm_add_to_view(pool, view, root, machine);
    return root != NULL;
}
