/* Which template serves a sandbox, and how the sandbox is made from it. */
#include <string.h>
#include <sys/stat.h>

#include "backend/local/diagnosis.h"
#include "backend/local/template.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "sandbox/jail/template.h"

/* A template takes milliseconds, unless something has stopped it. */
enum { JOBS_WAIT_MS = 2000, POOLS_WAIT_MS = 20000 };

static void hash_text(struct sha256_stream *hash, const char *text)
{
    sha256_add(hash, (struct bytes){text ?: "", strlen(text ?: "") + 1});
}

/* A mount stays with its directory, so one that was replaced makes another kind. */
static void hash_entry(struct sha256_stream *hash, const struct view_entry *entry)
{
    struct stat source = {0};
    if (entry->kind == VIEW_BIND || entry->kind == VIEW_BIND_IF_THERE)
        (void)stat(entry->source, &source);
    const uint64_t facts[] = {entry->kind, source.st_dev, source.st_ino};
    sha256_add(hash, (struct bytes){(const char *)facts, sizeof facts});
    hash_text(hash, entry->path);
    hash_text(hash, entry->source);
}

void launch_classify(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    const struct view *view = &sandbox->jail_spec.view;
    local_finish_view(sandbox);
    base->spec.room = (struct sandbox_room){0}; /* a jail makes room as its files come */

    struct sha256_stream hash;
    sha256_begin(&hash);
    hash_text(&hash, base->spec.authority.policy->stamp.sha256.hex);
    hash_text(&hash, base->spec.tenant_id);
    hash_text(&hash, base->spec.authority.runtime->language);
    hash_text(&hash, sandbox->runtime.interpreter);
    hash_text(&hash, sandbox->runtime.path);
    for (size_t i = 0; i < view->count; i++)
        if (!path_beneath(view->items[i].path, LIMITS_DIRECTORY))
            hash_entry(&hash, &view->items[i]);
    base->template_kind = sha256_end(&hash);

    const int64_t *of = base->spec.limits.of;
    const int64_t facts[] = {
        of[LIMIT_MEMORY],      of[LIMIT_CPU_RATE],          of[LIMIT_PIDS],
        of[LIMIT_OPEN_FILES],  of[LIMIT_WORKSPACE_BYTES],   of[LIMIT_WORKSPACE_FILES],
        base->spec.can_freeze, sandbox->jail_spec.has_proxy};
    sha256_begin(&hash);
    hash_text(&hash, base->template_kind.hex);
    sha256_add(&hash, (struct bytes){(const char *)facts, sizeof facts});
    base->kind = sha256_end(&hash);
}

static bool is_sandboxs_own(const char *top)
{
    static const char *const tops[] = {"/dev", "/home", "/tmp", JAIL_WORKSPACE, LIMITS_DIRECTORY};
    return name_index(tops, LEN(tops), top) >= 0;
}

/* The same view, out of a template's root, where most directories at the top can be taken whole. */
static struct view view_from_template(struct pool *pool, const struct view *whole)
{
    struct view view = {0};
    for (const struct view_entry *entry = whole->items; entry < whole->items + whole->count;
         entry++) {
        const char *top = pool_strndup(pool, entry->path, 1 + strcspn(entry->path + 1, "/"));
        const bool is_made = entry->kind == VIEW_LINK || entry->kind == VIEW_TEXT;
        if (is_sandboxs_own(top) || is_same_text(top, entry->path))
            view_add(pool, &view, entry->kind, entry->path, is_made ? entry->source : entry->path);
        else if (!view_shows(&view, top))
            view_add(pool, &view, VIEW_BIND_IF_THERE, top, top);
    }
    return view;
}

bool launch_from_template(struct local_sandbox *sandbox, struct error *err)
{
    struct local_sandbox *template = local_sandbox_of(sandbox->base.template);
    struct jail_spec *spec = pool_alloc(sandbox->base.pool, 1, sizeof *spec);
    *spec = sandbox->jail_spec;
    spec->interpreter = template->as_template.interpreter;
    spec->kind = spec->interpreter >= 0 ? JAIL_FORKED : JAIL_WARM;
    spec->view = view_from_template(sandbox->base.pool, &spec->view);

    const int64_t deadline_ms =
        steady_ms() + (sandbox->base.is_warm ? POOLS_WAIT_MS : JOBS_WAIT_MS);
    struct jail_report failure;
    if (jail_launch(&template->jail, spec, deadline_ms, &sandbox->jail, &failure)) {
        sandbox->base.is_forked = spec->kind == JAIL_FORKED;
        sandbox->launch_deadline_ms = deadline_ms;
        return true;
    }
    jail_close(&sandbox->jail);
    template->as_template.is_unfit |= steady_ms() >= deadline_ms;
    return failure_explain(&failure, err);
}

/* Under version 2, a process that was not born in its cgroup waits for a grace period to enter it.
 */
bool launch_is_quicker(const struct local_sandbox *sandbox)
{
    if (local_sandbox_of(sandbox->base.template)->as_template.has_failed_sandbox)
        return false;
    const struct hierarchy *memory = sandbox->backend->cgroups.of[CONTROLLER_MEMORY];
    return runtime_is_python(sandbox->base.spec.authority.runtime) || !memory || !memory->is_v2;
}

bool launch_give_up(struct local_sandbox *sandbox, struct error *err)
{
    local_sandbox_of(sandbox->base.template)->as_template.is_unfit = true;
    return fail(err, REASON_EXPIRED, "its template does not answer");
}
