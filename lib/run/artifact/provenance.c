#include "run/artifact/provenance.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/text.h"
#include "core/os/fd.h"

bool is_exports_dir(const struct state *state, const char *root)
{
    struct stat own;
    struct stat given;
    return fstatat(state->fd, EXPORTS_DIR, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
           stat(root, &given) == 0 && stat_is_same_file(&given, &own);
}

void provenance_put_origin(json_t *doc, const struct result *result)
{
    put_text(doc, "code_sha256", result->code_sha256);
    policy_stamp_put(doc, "policy", &result->policy);
}

json_t *provenance_document(const struct provenance *provenance, const struct result *result)
{
    json_t *doc = doc_new("provenance");
    put_integer(doc, "version", PROVENANCE_VERSION);
    put_text(doc, "execution_id", provenance->execution_id);
    put_text(doc, "tenant_id", provenance->tenant_id);
    put_text(doc, "contract_digest", result->contract_digest);
    provenance_put_origin(doc, result);
    put_text(doc, "root", provenance->root);
    put_text(doc, "folder", provenance->dir);
    put_text(doc, "draft", provenance->staging_dir);
    put_time(doc, "stored_at", provenance->stored_at_ms);
    put_time(doc, "expires_at", provenance->expires_at_ms);
    json_t *entries = put_array(doc, "artifacts");
    for (size_t i = 0; i < result->artifacts.count; i++)
        if (result->artifacts.items[i].location)
            artifact_put_facts(append_object(entries), &result->artifacts.items[i]);
    return doc;
}

static bool read_exported(struct pool *pool, const json_t *entries, struct artifact_list *out)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const struct artifact artifact = {doc_text(entry, "path"),
                                          json_integer_value(json_object_get(entry, "size")),
                                          .sha256 = doc_text(entry, "sha256")};
        if (!artifact.path || !artifact.sha256)
            return false;
        if (!doc_text(entry, "reason"))
            POOL_PUSH(pool, out, artifact);
    }
    return true;
}

static bool is_name(const char *text)
{
    return text && *text && !strchr(text, '/') && !starts_with(text, "..") &&
           strcmp(text, ".") != 0;
}

static bool read_document(struct pool *pool, json_t *doc, struct provenance *out, struct error *err)
{
    const struct node root = {doc};
    *out =
        (struct provenance){doc_text(doc, "execution_id"), doc_text(doc, "tenant_id"),
                            doc_text(doc, "root"), doc_text(doc, "folder"), doc_text(doc, "draft")};
    if (json_integer_value(json_object_get(doc, "version")) > PROVENANCE_VERSION)
        return fail(err, REASON_STATE, "a later sbx wrote it; this one reads only format %d",
                    PROVENANCE_VERSION);
    return (doc_is(doc, "provenance") && is_name(out->tenant_id) &&
            (!out->root || (is_name(out->dir) && is_name(out->staging_dir))) &&
            read_time(FIELD(&root, "stored_at"), &out->stored_at_ms, err) &&
            read_time(FIELD(&root, "expires_at"), &out->expires_at_ms, err) &&
            read_exported(pool, json_object_get(doc, "artifacts"), &out->exported)) ||
           fail(err, REASON_STATE, "it is damaged");
}

bool provenance_read(struct pool *pool, int dir, const char *name, struct provenance *out,
                     struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read(dir, name, DOC_BYTES_MAX, &text))
        return fail_errno(err, REASON_STATE, "it cannot be read");
    const bool ok =
        read_document(pool, doc_keep(pool, doc_parse(buf_bytes(&text), 1, err)), out, err);
    errno = EINVAL;
    return ok;
}
