#include "backend/local/dpkg.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

enum { HEX_LEN = 2 * MD5_DIGEST_LENGTH };

/* For strsep; NULL if it cannot be read. */
static char *read_text(struct pool *pool, const char *path)
{
    AUTO_BUF struct buf text = {0};
    return file_read(AT_FDCWD, path, 256 * MIB, &text) ? (char *)buf_keep(&text, pool).data : NULL;
}

static bool starts_with_hash(const char *text)
{
    return strspn(text, "0123456789abcdef") == HEX_LEN;
}

/* " PATH MD5", perhaps with further words. A path may hold spaces. */
static void add_conffile(struct pool *pool, char *line, struct strings *conffiles)
{
    for (char *space; (space = strrchr(line, ' ')); *space = '\0')
        if (starts_with_hash(space + 1) && !space[1 + HEX_LEN]) {
            strings_add(pool, conffiles, line);
            return;
        }
}

static void read_status(struct pool *pool, const char *path, struct strings *conffiles)
{
    bool is_in_field = false;
    for (char *rest = read_text(pool, path), *line; (line = strsep(&rest, "\n"));)
        if (*line != ' ')
            is_in_field = strcmp(line, "Conffiles:") == 0;
        else if (is_in_field && line[1] == '/')
            add_conffile(pool, line + 1, conffiles);
}

static void read_hashes(struct pool *pool, const char *path, struct strings *hashes)
{
    for (char *rest = read_text(pool, path), *line; (line = strsep(&rest, "\n"));)
        if (starts_with_hash(line))
            strings_add(pool, hashes, pool_strndup(pool, line, HEX_LEN));
}

/* ucf's own hashes are not used: what it installs may hold answers to debconf, such as passwords.
 */
static void read_registry(struct pool *pool, const char *path, const char *dpkg_dir,
                          struct dpkg_records *records)
{
    struct strings packages = {0};
    for (char *rest = read_text(pool, path), *line; (line = strsep(&rest, "\n"));) {
        const char *package = strsep(&line, " \t");
        if (!line || !is_word(package, "+-.:"))
            continue;
        strings_add(pool, &records->ucf_paths, line + strspn(line, " \t"));
        strings_add_once(pool, &packages, package);
    }
    for (size_t i = 0; i < packages.count; i++)
        read_hashes(pool, pool_printf(pool, "%s/info/%s.md5sums", dpkg_dir, packages.items[i]),
                    &records->ucf_hashes);
}

struct dpkg_records dpkg_read(struct pool *pool, const char *dpkg_dir, const char *ucf_registry)
{
    struct dpkg_records records = {0};
    read_status(pool, path_join(pool, dpkg_dir, "status"), &records.conffiles);
    read_registry(pool, ucf_registry, dpkg_dir, &records);
    strings_sort(&records.conffiles);
    strings_sort(&records.ucf_paths);
    strings_sort(&records.ucf_hashes);
    return records;
}

static int compare_start(const void *start, const void *item)
{
    return strncmp(start, *(const char *const *)item, strlen(start));
}

bool dpkg_knows(const struct dpkg_records *records, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    const struct strings *conffiles = &records->conffiles;
    return sorted_strings_have(&records->ucf_paths, path) ||
           (conffiles->count && bsearch(pool_printf(&pool, "%s ", path), conffiles->items,
                                        conffiles->count, sizeof *conffiles->items, compare_start));
}

bool dpkg_shipped(const struct dpkg_records *records, const char *path, struct bytes content)
{
    AUTO_POOL struct pool pool = {0};
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5_CTX context;
    MD5_Init(&context);
    MD5_Update(&context, content.data, content.len);
    MD5_Final(digest, &context);
    char hex[HEX_LEN + 1];
    for (size_t i = 0; i < sizeof digest; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return sorted_strings_have(&records->conffiles, pool_printf(&pool, "%s %s", path, hex)) ||
           (sorted_strings_have(&records->ucf_paths, path) &&
            sorted_strings_have(&records->ucf_hashes, hex));
}
