#include "backend/local/etc_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/local/dpkg.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "core/secret/shapes.h"

/* Taken as they are, with all beneath them: what packages generate, and what a program cannot do
 * without though it was edited. None is a place for a password. A path beneath another is here so
 * that a change to it is noticed. */
static const char *const listed[] = {
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/papersize",
    "/etc/*-release",
    "/etc/shells",
    "/etc/inputrc",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
    "/etc/fonts",
    "/etc/fonts/conf.d",
    "/etc/fonts/*.conf",
    "/etc/xml",
    "/etc/sgml",
    /* Trust stores, and the settings of TLS libraries. */
    "/etc/ssl/certs",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs/java",
    "/etc/ssl/certs/java/cacerts",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates/extracted",
    "/etc/pki/ca-trust",
    "/etc/pki/ca-trust/extracted/pem",
    "/etc/pki/ca-trust/extracted/pem/*.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/java",
    "/etc/crypto-policies/back-ends",
    "/etc/gnutls/config",
    /* Languages and tools. */
    "/etc/java*/jvm*.cfg",
    "/etc/java*/security/java.security",
    "/etc/java*/security/*.policy",
    "/etc/R/ldpaths",
    "/etc/R/Makeconf",
    "/etc/matplotlibrc",
    "/etc/python3/debian_config",
    "/etc/perl/XML/SAX/ParserDetails.ini",
    "/etc/fpc*.cfg",
    "/etc/texmf/web2c/texmf.cnf",
    "/etc/ImageMagick-*/policy.xml",
    "/etc/odbcinst.ini",
};

/* What the host runs and who may log in to it are no program's business. */
static const char *const skipped[] = {"/etc/systemd", "/etc/rc?.d", "/etc/init.d",
                                      "/etc/cron*",   "/etc/ssh",   "/etc/apparmor.d",
                                      "/etc/pam.d"};

/* Files that a package's script makes from a template, which stands in for them. */
static const struct pair templates[] = {
    {"/etc/R/Renviron", "/usr/lib/R/etc/Renviron.ucf"},
    {"/etc/profile", "/usr/share/base-files/profile"},
};

enum { DEPTH_MAX = 16, ENTRIES_MAX = 200000 };
#define FILE_BYTES_MAX (16 * MIB)

struct walk {
    struct pool *pool;
    struct dpkg_records records;
    struct files *out;
    struct files links; /* unlisted ones, which are taken if what they lead to is */
    size_t entries;
};

static bool matches(const char *const patterns[], size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], path, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static bool holds(struct bytes content, const char *text)
{
    return memmem(content.data, content.len, text, strlen(text)) != NULL;
}

/* In the base64 of a few hundred certificates, something may look like a token by chance. */
static bool holds_credential(struct bytes content)
{
    return holds(content, "-----BEGIN CERTIFICATE-----")
               ? holds(content, "PRIVATE KEY-----")
               : secret_next(content, &(struct secret){0});
}

static bool read_public(struct pool *pool, const char *path, struct file *out)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF struct buf content = {0};
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || !(info.st_mode & S_IROTH) ||
        !fd_read_all(fd, FILE_BYTES_MAX, &content) || holds_credential(buf_bytes(&content)))
        return false;
    out->content = buf_keep(&content, pool);
    out->is_executable = info.st_mode & S_IXOTH;
    out->stamp = file_stamp_at(info.st_mtim); /* bytecode is checked against it */
    return true;
}

static void take_file(struct walk *walk, const char *path, bool is_listed)
{
    /* An upgrade leaves the package's version beside a file that was edited. */
    static const char *const suffixes[] = {"", ".dpkg-dist", ".ucf-dist"};
    if (!is_listed && !dpkg_knows(&walk->records, path))
        return;
    struct file file = {path};
    for (size_t i = 0; i < LEN(suffixes); i++)
        if (read_public(walk->pool, pool_printf(walk->pool, "%s%s", path, suffixes[i]), &file) &&
            (is_listed || dpkg_shipped(&walk->records, path, file.content))) {
            POOL_PUSH(walk->pool, walk->out, file);
            return;
        }
}

static void take_link(struct walk *walk, const char *path, bool is_listed)
{
    char text[PATH_MAX];
    const ssize_t len = readlink(path, text, sizeof text);
    if (len <= 0)
        return;
    struct files *list = is_listed ? walk->out : &walk->links;
    POOL_PUSH(walk->pool, list,
              (struct file){path, bytes_of(pool_strndup(walk->pool, text, (size_t)len)),
                            .kind = FILE_LINK});
}

static bool leads_out_of_view(struct pool *pool, const char *path)
{
    const char *real = path_resolve(pool, path);
    return real && !path_beneath(real, "/usr") && !path_beneath(real, "/etc");
}

static void visit(struct walk *walk, const char *path, bool is_listed, int depth)
{
    const bool is_named = matches(listed, LEN(listed), path);
    const bool follows = !depth || (is_named && leads_out_of_view(walk->pool, path));
    struct stat info;
    if (++walk->entries > ENTRIES_MAX || depth > DEPTH_MAX ||
        matches(skipped, LEN(skipped), path) ||
        fstatat(AT_FDCWD, path, &info, follows ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return;
    is_listed |= is_named;
    if (S_ISLNK(info.st_mode))
        take_link(walk, path, is_listed);
    else if (S_ISREG(info.st_mode))
        take_file(walk, path, is_listed);
    else if (S_ISDIR(info.st_mode) && (info.st_mode & S_IXOTH)) {
        AUTO_DIR DIR *dir = opendir(path);
        for (const char *name; dir && (name = dir_next(dir));)
            visit(walk, path_join(walk->pool, path, name), is_listed, depth + 1);
    }
}

static bool has_at_or_beneath(const struct files *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (path_beneath(files->items[i].path, path))
            return true;
    return false;
}

void etc_files_collect(struct pool *pool, struct files *out)
{
    struct walk walk = {pool, dpkg_read(pool, DPKG_DIR, UCF_REGISTRY), out};
    visit(&walk, "/etc", false, 0);
    for (size_t i = 0; i < LEN(templates); i++) {
        struct file file = {templates[i].name};
        if (!has_at_or_beneath(out, file.path) && read_public(pool, templates[i].value, &file))
            POOL_PUSH(pool, out, file);
    }
    for (size_t i = 0; i < walk.links.count; i++) {
        const struct file *link = &walk.links.items[i];
        const char *real = path_resolve(pool, link->path);
        if (real && !has_at_or_beneath(out, link->path) &&
            (path_beneath(real, "/usr") || (real[1] && has_at_or_beneath(out, real))))
            POOL_PUSH(pool, out, *link);
    }
}

void etc_files_sources(struct pool *pool, struct strings *out)
{
    strings_add(pool, out, DPKG_DIR "/status");
    for (size_t i = 0; i < LEN(listed); i++) {
        glob_t found = {0};
        (void)glob(listed[i], GLOB_NOMAGIC, NULL, &found); /* one that is absent may come */
        for (size_t j = 0; j < found.gl_pathc; j++)
            strings_add(pool, out, pool_strdup(pool, found.gl_pathv[j]));
        globfree(&found);
    }
}
