#include "run/changes/refs.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

#define LIST_BYTES_MAX (16 * MIB)
enum { NAME_BYTES_MAX = 200, LOOSE_BYTES_MAX = 256 };

/* As git-check-ref-format(1). */
static bool is_ref_name(const char *name)
{
    AUTO_POOL struct pool pool = {0};
    const char *framed = pool_printf(&pool, "/%s/", name);
    for (const char *c = name; *c; c++)
        if ((uint8_t)*c <= ' ' || strchr("~^:?*[\\\177", *c))
            return false;
    return strlen(name) <= NAME_BYTES_MAX && !ends_with(name, ".") && !strstr(framed, "//") &&
           !strstr(framed, "/.") && !strstr(framed, "..") && !strstr(framed, ".lock/") &&
           !strstr(framed, "@{");
}

/* `text` starts with the id. */
static void add(struct pool *pool, struct pairs *refs, const char *name, const char *text)
{
    const size_t len = strspn(text, "0123456789abcdef");
    if ((len == 40 || len == 64) && refs->count < REFS_MAX && is_ref_name(name))
        POOL_PUSH(pool, refs,
                  (struct pair){pool_strdup(pool, name), pool_strndup(pool, text, len)});
}

void refs_parse_packed(struct pool *pool, struct bytes text, struct pairs *refs)
{
    for (int i = 0; text.len > 0 && i < 2 * REFS_MAX; i++) {
        const struct bytes line = bytes_take_line(&text);
        const char *copy = pool_strndup(pool, line.data, line.len);
        const char *name = strstr(copy, " refs/");
        if (name)
            add(pool, refs, name + strlen(" refs/"), copy);
    }
}

void refs_parse_stash_log(struct pool *pool, struct bytes text, struct pairs *refs)
{
    struct strings ids = {0};
    for (int i = 0; text.len > 0 && i < REFS_MAX; i++) {
        const struct bytes line = bytes_take_line(&text);
        const char *space = strchr(pool_strndup(pool, line.data, line.len), ' ');
        if (space)
            strings_add(pool, &ids, space + 1);
    }
    for (size_t age = 1; age < ids.count; age++)
        add(pool, refs, pool_printf(pool, "stash-%zu", age), ids.items[ids.count - 1 - age]);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->name, ((const struct pair *)b)->name);
}

static void sort(struct pairs *refs)
{
    if (refs->count > 0)
        qsort(refs->items, refs->count, sizeof *refs->items, compare_names);
}

const char *refs_find(const struct pairs *refs, const char *name)
{
    if (refs->count == 0)
        return NULL;
    const struct pair *found =
        bsearch(&(struct pair){name}, refs->items, refs->count, sizeof *found, compare_names);
    return found ? found->value : NULL;
}

struct reader {
    struct pool *pool;
    enum layer layer;
    int git_dir;
    struct pairs refs;
    size_t names_left;
};

static void read_loose(struct reader *reader, const char *path, const char *name)
{
    AUTO_BUF struct buf text = {0};
    if (layer_read(reader->layer, reader->git_dir, path, LOOSE_BYTES_MAX, &text))
        add(reader->pool, &reader->refs, name, buf_text(&text));
}

static struct strings list(struct reader *reader, const char *path)
{
    AUTO_FD int dir = layer_open_dir(reader->layer, reader->git_dir, path);
    struct strings names = {0};
    (void)!layer_list(reader->pool, dir, reader->names_left, &names);
    reader->names_left -= names.count;
    strings_sort(&names);
    return names;
}

static void read_tree(struct reader *reader, const char *dir)
{
    const struct strings names = list(reader, dir);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(reader->pool, dir, names.items[i]);
        read_loose(reader, path, path_beneath(path, "refs"));
        if (strlen(path) < NAME_BYTES_MAX)
            read_tree(reader, path);
    }
}

struct pairs refs_read(struct pool *pool, enum layer layer, int git_dir)
{
    struct reader reader = {pool, layer, git_dir, .names_left = 2 * (size_t)REFS_MAX};
    AUTO_BUF struct buf packed = {0}, stashes = {0};
    read_loose(&reader, "HEAD", "HEAD");
    const struct strings worktrees = list(&reader, "worktrees");
    for (size_t i = 0; i < worktrees.count; i++) {
        const char *path = pool_printf(pool, "worktrees/%s/HEAD", worktrees.items[i]);
        read_loose(&reader, path, path);
    }
    read_tree(&reader, "refs");
    if (layer_read(layer, git_dir, "logs/refs/stash", LIST_BYTES_MAX, &stashes))
        refs_parse_stash_log(pool, buf_bytes(&stashes), &reader.refs);
    sort(&reader.refs);
    /* A loose ref prevails over a packed one. */
    struct pairs all = {0};
    if (layer_read(layer, git_dir, "packed-refs", LIST_BYTES_MAX, &packed))
        refs_parse_packed(pool, buf_bytes(&packed), &all);
    const size_t loose_count = reader.refs.count;
    for (size_t i = 0; i < all.count; i++)
        if (!refs_find(&(struct pairs){reader.refs.items, loose_count}, all.items[i].name))
            POOL_PUSH(pool, &reader.refs, all.items[i]);
    sort(&reader.refs);
    return reader.refs;
}
