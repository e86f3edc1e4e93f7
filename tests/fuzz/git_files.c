/* The files of git's that --dir and --workdir read: each input is tried as an index, a
 * configuration and an ignore file. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "contract/source/git_credentials.h"
#include "contract/source/git_lookup.h"
#include "contract/source/ignore.h"
#include "core/os/fd.h"
#include "fuzzer.h"

static void try_as_index(struct git_reader *reader, const char *path, bool uses_sha256)
{
    struct git_index index;
    if (!git_index_read(reader, path, uses_sha256, "", &index))
        return;
    for (size_t i = 0; i < index.count; i++)
        if (!git_index_find(&index, index.items[i].path))
            abort();
    struct git_lookup lookup = {"src"};
    AUTO_BUF struct buf marked = {0};
    if (!git_index_look_up(reader, path, uses_sha256, &(struct git_lookups){&lookup, 1}, &marked) ||
        lookup.is_tracked !=
            (git_index_has_beneath(&index, "src") || git_index_find(&index, "src")))
        abort();
}

static void try_cleaning(struct bytes text)
{
    AUTO_BUF struct buf config = {0};
    AUTO_BUF struct buf log = {0};
    git_config_remove_credentials(text, &config);
    remove_url_credentials(text, &log);
    if (config.len > text.len ||
        (config.len == text.len && memcmp(buf_text(&config), text.data, text.len) != 0))
        abort();
}

static void try_as_config(struct git_reader *reader, const char *path, const char *text)
{
    /* These lead to the host's files and users, so a finding would not repeat elsewhere. */
    if (!strcasestr(text, "include") && !strchr(text, '~'))
        (void)!git_config_read(reader, path, &(struct git_config){0});
}

static void try_as_ignore_file(struct pool *pool, struct bytes text)
{
    static const char *const paths[] = {"a", "src/main.o", "a/b/a/b/[c]/d e", "build/.cache"};
    struct ignore_rules rules = {0};
    (void)ignore_file_flaw(text);
    ignore_add_lines(pool, &rules, text);
    for (size_t i = 0; i < LEN(paths); i++) {
        (void)ignore_match(&rules, paths[i], i % 2 == 0);
        (void)ignore_may_match_beneath(&rules, paths[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || !fd_write_all(fd, data, len))
        abort();
    const char *path = pool_printf(&pool, "/proc/self/fd/%d", fd);
    struct git_reader reader = {&pool, &(struct error){0}};
    try_as_index(&reader, path, false);
    try_as_index(&reader, path, true);
    try_as_config(&reader, path, pool_strndup(&pool, (const char *)data, len));
    try_cleaning((struct bytes){(const char *)data, len});
    try_as_ignore_file(&pool, (struct bytes){(const char *)data, len});
    return 0;
}
