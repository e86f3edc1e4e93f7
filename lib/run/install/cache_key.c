#include "run/install/cache_key.h"

#include <string.h>
#include <sys/stat.h>

#include "core/base/text.h"
#include "core/json/canonical.h"

/* An upgrade, or a link that now leads elsewhere, gives another file. */
static void put_interpreter(json_t *doc, const char *interpreter)
{
    struct stat info;
    put_text(doc, "interpreter", interpreter);
    if (*interpreter == '/' && stat(interpreter, &info) == 0)
        put(doc, "file",
            json_sprintf("%llu %lld %lld.%ld", (unsigned long long)info.st_ino,
                         (long long)info.st_size, (long long)info.st_mtim.tv_sec,
                         info.st_mtim.tv_nsec));
}

static void put_installer(json_t *doc, const struct installer_identity *installer)
{
    put_text(doc, "script", sha256_of(bytes_of(installer->script)).hex);
    put_interpreter(doc, installer->interpreter);
    put_text(doc, "arch", arch_names[installer->arch]);
    put_strings(doc, "command", &installer->runtime->command);
    put_strings(doc, "image_command", &installer->runtime->image_command);
    put_pairs(doc, "env", &installer->runtime->env);
}

/* The size and the allow list are checked at each use instead. But a hook runs packages that are
 * not among those installed, so with hooks the list is a part of the key. */
static void put_mirror(json_t *doc, const struct policy *policy, const struct capability *grant)
{
    put_text(doc, "url", grant->mirror.url);
    put_strings(doc, "hosts", &grant->http.hosts);
    put_text(doc, "credential", grant->http.credential);
    put_text(doc, "ca_file", grant->http.ca_file);
    put(doc, "allow_private", json_boolean(grant->http.allows_private));
    put(doc, "egress", json_deep_copy(policy->egress.section));
    if (grant->mirror.runs_build_hooks)
        put_strings(doc, "hooks_of", &grant->mirror.allow);
}

/* By name, since their order matters only where a name comes twice. */
static void put_requested(json_t *doc, const struct package_list *packages,
                          enum ecosystem ecosystem)
{
    for (size_t i = 0; i < packages->count; i++) {
        const struct package *package = &packages->items[i];
        if (package->ecosystem == ecosystem)
            json_array_append_new(json_object_get(doc, package->name)
                                      ?: put_array(doc, package->name),
                                  json_sprintf("%s%s", package->extras, package->version));
    }
}

bool cache_key_make(struct backend *backend, const struct job *job, const struct capability *grant,
                    struct cache_key *out, struct error *err)
{
    struct installer_identity installer;
    if (!installer_identify(backend, job, &grant->mirror, &installer, err))
        return false;
    json_auto_t *doc = json_object();
    put_text(doc, "tenant_id", job->request.identity.tenant_id);
    put_installer(put_object(doc, "installer"), &installer);
    put_mirror(put_object(doc, "mirror"), job->policy, grant);
    if (!canonical_sha256(doc, &out->environment, err))
        return false;
    put_requested(put_object(doc, "packages"), &job->authority->packages, grant->mirror.ecosystem);
    return canonical_sha256(doc, &out->request, err);
}

struct sha256 cache_key_of_tree(const struct cache_key *key, const struct bundle *bundle)
{
    json_auto_t *doc = json_object();
    put_text(doc, "environment", key->environment.hex);
    installed_put(doc, &bundle->installed);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);

    struct sha256_stream hash;
    sha256_begin(&hash);
    sha256_add(&hash, buf_bytes(&line));
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct file *file = &bundle->files.items[i];
        const uint64_t facts[] = {strlen(file->path), file->content.len, file->is_executable};
        sha256_add(&hash, (struct bytes){(const char *)facts, sizeof facts});
        sha256_add(&hash, bytes_of(file->path));
        sha256_add(&hash, file->content);
    }
    return sha256_end(&hash);
}

static bool pins(struct pool *pool, const struct package *request,
                 const struct installed_package *package)
{
    const bool is_python = package->ecosystem == ECOSYSTEM_PYTHON;
    const char *name = is_python ? python_normal_form(pool, package->name) : package->name;
    const char *sign = is_python ? "==" : "";
    return request->ecosystem == package->ecosystem && strcmp(request->name, name) == 0 &&
           starts_with(request->version, sign) &&
           is_same_text(request->version + strlen(sign), package->version);
}

bool is_pinned(struct pool *pool, const struct package_list *requested,
               const struct installed_list *installed)
{
    for (size_t i = 0; i < installed->count; i++) {
        size_t at = 0;
        while (at < requested->count && !pins(pool, &requested->items[at], &installed->items[i]))
            at++;
        if (at == requested->count)
            return false;
    }
    return true;
}
