/* Finds the policy file, and lays it over the built-in policy. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "contract/policy/reader.h"
#include "core/base/path.h"
#include "core/json/canonical.h"
#include "core/json/yaml.h"
#include "core/os/file_load.h"

static const char builtin_policy[] =
#include "builtin_policy.inc"
    ;

static bool lay_file_over(json_t *doc, json_t *file, struct error *err)
{
    /* An empty file is more likely a failed write than a wish for no rules. */
    if (json_is_null(file))
        return fail(err, REASON_BAD_INPUT,
                    "the file is empty; write {} in it if the built-in policy is what you mean");
    if (!file || !read_map(&(struct node){file}, SIZE_MAX, err))
        return false;
    put_text(doc, "version", "unversioned");
    lay_over(doc, file);
    const json_t *version = json_object_get(doc, "version");
    if (json_is_integer(version))
        put(doc, "version", json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(version)));
    return true;
}

static void drop_blanks(json_t *object)
{
    for (void *at = json_object_iter(object), *next; at; at = next) {
        next = json_object_iter_next(object, at);
        drop_blanks(json_object_iter_value(at));
        if (json_is_null(json_object_iter_value(at)))
            json_object_del(object, json_object_iter_key(at));
    }
}

bool policy_parse(struct pool *pool, struct bytes text, const char *dir, struct policy *out,
                  struct error *err)
{
    *out = (struct policy){.doc = doc_keep(pool, yaml_parse(bytes_of(builtin_policy), NULL, err))};
    if (text.data) {
        out->source = (struct bytes){pool_strndup(pool, text.data, text.len), text.len};
        out->stamp.file_sha256 = sha256_of(text);
    }
    out->source_dir = pool_strdup(pool, dir);
    json_auto_t *lines = json_object();
    json_t *file = text.data ? doc_keep(pool, yaml_parse(text, lines, err)) : NULL;
    json_auto_t *runtimes = json_deep_copy(json_object_get(out->doc, "runtimes"));
    if (!out->doc || (text.data && !lay_file_over(out->doc, file, err)))
        return false;
    const struct doc_reader reader = {pool, err, dir, out, file, runtimes};
    const struct node root = {.value = out->doc, .lines = lines, .refuses_blanks = true};
    if (!read_policy(&reader, &root))
        return false;
    drop_blanks(out->doc);
    return canonical_sha256(out->doc, &out->stamp.sha256, err);
}

/* In a directory that exists but cannot be searched, the file is taken to be there, so that loading
 * fails instead of falling back. A HOME that is another user's, as after su(1), is no obstacle. */
static bool may_exist(struct pool *pool, const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 ||
           (errno == EACCES && lstat(path_dirname(pool, path), &info) == 0);
}

const char *policy_find(struct pool *pool)
{
    static const char system_wide[] = "/etc/sbx/policy.yaml";
    const char *named = getenv("SBX_POLICY");
    if (named && *named)
        return named;
    const char *personal = path_xdg(pool, "XDG_CONFIG_HOME", ".config", "sbx/policy.yaml");
    if (personal && may_exist(pool, personal))
        return personal;
    return may_exist(pool, system_wide) ? system_wide : NULL;
}

bool policy_load(struct pool *pool, const char *path, struct policy *out, struct error *err)
{
    path = path ? path : policy_find(pool);
    if (!path)
        return policy_parse(pool, (struct bytes){0}, "/", out, err);

    AUTO_BUF struct buf text = {0};
    const char *dir = path_resolve(pool, path_dirname(pool, path));
    if (!dir)
        return fail_errno(err, REASON_BAD_INPUT, "cannot read the policy %s", path);
    if (!file_load("the policy", path, YAML_BYTES_MAX, &text, err))
        return false;
    const bool is_no_file = strcmp(path, "/dev/null") == 0; /* the usual way to say so */
    if (is_no_file)
        buf_add_text(&text, "{}");
    if (!policy_parse(pool, buf_bytes(&text), dir, out, err))
        return fail_in(err, "policy %s", path);
    out->path = path;
    if (is_no_file)
        out->stamp.file_sha256 = sha256_of(bytes_of(""));
    return true;
}
