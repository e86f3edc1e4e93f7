/* A live sandbox is planned for every step that may come, and not only for the first. */
#include <inttypes.h>
#include <sys/stat.h>

#include "backend/local/live.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "sandbox/wire/layout.h"

bool live_needs_proxy(const struct policy *policy, const struct tenant *tenant)
{
    for (size_t i = 0; i < policy->capabilities.count; i++)
        if (policy->capabilities.items[i].kind == CAPABILITY_HTTP &&
            tenant_holds(tenant, &policy->capabilities.items[i]))
            return true;
    return false;
}

static bool reaches_into_workspace(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (path_beneath(view->items[i].path, JAIL_WORKSPACE))
            return true;
    return false;
}

/* In the policy's order, so that the view is the same whichever language comes first. */
bool live_locate_runtimes(struct local_sandbox *sandbox, struct error *err)
{
    struct pool *pool = sandbox->base.pool;
    const struct policy *policy = sandbox->base.spec.authority.policy;
    const struct runtime *own = sandbox->base.spec.authority.runtime;
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        if (is_same_text(runtime->language, own->language)) {
            if (!runtime_locate(pool, own, &sandbox->planned_view, &sandbox->runtime, err))
                return false;
            continue;
        }
        struct view wider = {0};
        struct located_runtime located;
        struct error unused;
        view_add_all(pool, &wider, &sandbox->planned_view);
        if (runtime_locate(pool, runtime, &wider, &located, &unused) &&
            !reaches_into_workspace(&wider))
            sandbox->planned_view = wider;
    }
    return true;
}

/* A mount stays with its directory, so one that was replaced makes another kind. An upgrade
 * replaces files all the time, and the old one serves. */
static void describe_entry(struct buf *out, const struct view_entry *entry, bool is_data)
{
    struct stat source = {0};
    if (entry->kind == VIEW_BIND && stat(entry->source, &source) == 0 && !S_ISDIR(source.st_mode) &&
        !is_data)
        source = (struct stat){0};
    buf_printf(out, "%d %ju %ju %s%c%s%c", entry->kind, (uintmax_t)source.st_dev,
               (uintmax_t)source.st_ino, entry->path, 0, entry->source ?: "", 0);
}

static bool is_data_mount(const struct authority *authority, const char *path)
{
    for (size_t i = 0; i < authority->grants.count; i++)
        if (authority->grants.items[i].kind == CAPABILITY_DATA &&
            is_same_text(authority->grants.items[i].data.path, path))
            return true;
    return false;
}

static struct sha256 kind_of(const struct local_sandbox *sandbox)
{
    const struct sandbox_spec *spec = &sandbox->base.spec;
    const struct view *view = &sandbox->planned_view;
    struct strings entries = {0};
    for (const struct view_entry *entry = view->items; entry < view->items + view->count; entry++) {
        AUTO_BUF struct buf text = {0};
        describe_entry(&text, entry, is_data_mount(&spec->authority, entry->path));
        strings_add(sandbox->base.pool, &entries,
                    pool_strdup(sandbox->base.pool, sha256_of(buf_bytes(&text)).hex));
    }
    strings_sort(&entries); /* grants come in any order */

    AUTO_BUF struct buf all = {0};
    buf_printf(&all, "%" PRId64 " %d %d %s\n", spec->limits.of[LIMIT_OPEN_FILES],
               sandbox->jail_spec.has_proxy, spec->authority.policy->requires_cgroups,
               spec->tenant_id ?: "");
    const struct session_policy *sessions = &spec->authority.policy->sessions;
    buf_printf(&all, "%" PRId64 " %" PRId64 "\n", sessions->max_bytes, sessions->max_files);
    for (size_t i = 0; i < entries.count; i++)
        buf_printf(&all, "%s", entries.items[i]);
    return sha256_of(buf_bytes(&all));
}

bool live_finish_plan(struct local_sandbox *sandbox, struct error *err)
{
    struct pool *pool = sandbox->base.pool;
    const char *name = pool_printf(pool, LAYOUT_AGENT_KEY "-%s", arch_names[OWN_ARCH]);
    const char *agent = path_of_helper(pool, name);
    if (!agent)
        return fail(err, REASON_ISOLATION,
                    "a live step needs %s, which is not in libexec beside sbx-run" FIX_MARK
                    "install all of sbx",
                    name);
    sandbox->base.kind = kind_of(sandbox);
    view_add(pool, &sandbox->planned_view, VIEW_BIND, LAYOUT_AGENT_PATH, agent);
    return true;
}
