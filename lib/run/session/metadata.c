#include "run/session/metadata.h"

#include <string.h>

#include "contract/request/packages.h"
#include "core/base/clock.h"

static const char *const state_names[] = {
    [SESSION_RESUMED] = "resumed",     [SESSION_ACTIVE] = "active",
    [SESSION_SUSPENDED] = "suspended", [SESSION_EXPIRED] = "expired",
    [SESSION_DESTROYED] = "destroyed", [SESSION_DAMAGED] = "damaged",
};

static void put_totals(json_t *doc, const struct session_metadata *meta)
{
    put_integer(doc, "steps", meta->steps);
    put_integer(doc, "size", meta->size);
    put_integer(doc, "files", meta->files);
    put_text(doc, "sha256", meta->sha256);
    put_time(doc, "expires_at", meta->expires_at_ms);
}

json_t *session_document(const struct session_metadata *meta, enum session_state state)
{
    const struct session_config *config = &meta->config;
    json_t *doc = doc_new("session");
    put_text(doc, "name", meta->name);
    put_text(doc, "tenant_id", meta->tenant_id);
    put_text(doc, "state", state_names[state]);
    put_text(doc, "execution_id", meta->execution_id);
    put_time(doc, "time", meta->time_ms);
    put_totals(doc, meta);
    put_text(doc, "policy_version", config->policy_version);
    put_text(doc, "runner_policy_version", config->runner_policy_version);
    put_text(doc, "language", config->language);
    put_text(doc, "tier", tier_names[config->tier]);
    put_text(doc, "runtime", config->runtime);
    put_text(doc, "exact_runtime", config->exact_runtime);
    installed_put(doc, &meta->installed);
    return doc;
}

json_t *session_audit_record(const struct result *result, const struct session_metadata *meta,
                             enum session_state state)
{
    json_t *record = result_record_head(result, "session");
    put_text(record, "session", meta->name);
    put_text(record, "state", state_names[state]);
    if (meta->steps > 0 && state != SESSION_ACTIVE)
        put_totals(record, meta);
    return record;
}

static bool read_installed(struct pool *pool, const struct node *list, struct installed_list *out,
                           struct error *err)
{
    if (!read_array(list, DOC_VALUES_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node node = node_at(list, i);
        struct installed_package package = {0};
        if (!read_required(FIELD(&node, "name"), err) ||
            !read_choice(FIELD(&node, "ecosystem"), NAMES(ecosystem_names), &package.ecosystem,
                         err) ||
            !read_text(FIELD(&node, "name"), &package.name, err) ||
            !read_text(FIELD(&node, "version"), &package.version, err) ||
            !read_text(FIELD(&node, "hash"), &package.hash, err))
            return false;
        POOL_PUSH(pool, out, package);
    }
    return true;
}

bool session_metadata_read(struct pool *pool, json_t *doc, struct session_metadata *out,
                           struct error *err)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    const struct node root = {.value = doc};
    struct session_config *config = &out->config;
    *out = (struct session_metadata){0};
    return read_required(FIELD(&root, "name"), err) &&
           read_required(FIELD(&root, "tenant_id"), err) &&
           read_text(FIELD(&root, "name"), &out->name, err) &&
           read_text(FIELD(&root, "tenant_id"), &out->tenant_id, err) &&
           read_text(FIELD(&root, "execution_id"), &out->execution_id, err) &&
           read_time(FIELD(&root, "time"), &out->time_ms, err) &&
           read_time(FIELD(&root, "expires_at"), &out->expires_at_ms, err) &&
           read_quantity(FIELD(&root, "steps"), &any, &out->steps, err) &&
           read_quantity(FIELD(&root, "size"), &any, &out->size, err) &&
           read_quantity(FIELD(&root, "files"), &any, &out->files, err) &&
           read_text(FIELD(&root, "sha256"), &out->sha256, err) &&
           read_text(FIELD(&root, "policy_version"), &config->policy_version, err) &&
           read_text(FIELD(&root, "runner_policy_version"), &config->runner_policy_version, err) &&
           read_text(FIELD(&root, "language"), &config->language, err) &&
           read_choice(FIELD(&root, "tier"), NAMES(tier_names), &config->tier, err) &&
           read_text(FIELD(&root, "runtime"), &config->runtime, err) &&
           read_text(FIELD(&root, "exact_runtime"), &config->exact_runtime, err) &&
           read_installed(pool, FIELD(&root, "installed"), &out->installed, err);
}

bool session_has_expired(const struct session_metadata *meta)
{
    return meta->expires_at_ms && unix_ms() >= meta->expires_at_ms;
}

bool session_check_config(const struct session_metadata *meta, const struct session_config *config,
                          struct error *err)
{
    const struct session_config *own = &meta->config;
    const struct {
        const char *what;
        const char *own;
        const char *asked;
    } rows[] = {
        {"under the policy version", own->policy_version, config->policy_version},
        {"under the runner's policy version", own->runner_policy_version,
         config->runner_policy_version},
        {"in the runtime for", own->language, config->language},
        {"in a runtime of the tier", tier_names[own->tier], tier_names[config->tier]},
        {"in the runtime", own->runtime, config->runtime},
        {"in the runtime", own->exact_runtime, config->exact_runtime},
    };
    for (size_t i = 0; i < LEN(rows); i++)
        if (rows[i].asked && (!rows[i].own || strcmp(rows[i].own, rows[i].asked) != 0))
            return fail(err, REASON_SESSION,
                        "session %s was made %s %.300s, and cannot resume with %.300s; use that "
                        "one, or another session",
                        meta->name, rows[i].what, rows[i].own ? rows[i].own : "none",
                        rows[i].asked);
    return true;
}

static const char *version_of(const struct installed_package *package)
{
    return package->version ? package->version : "";
}

/* Two releases of a Python package can spell its name differently. */
static bool is_same_package(const struct installed_package *a, const struct installed_package *b)
{
    AUTO_POOL struct pool pool = {0};
    if (a->ecosystem != ECOSYSTEM_PYTHON || b->ecosystem != ECOSYSTEM_PYTHON)
        return a->ecosystem == b->ecosystem && strcasecmp(a->name, b->name) == 0;
    return strcmp(python_normal_form(&pool, a->name), python_normal_form(&pool, b->name)) == 0;
}

/* npm nests packages, so a list can hold several versions of one. */
static const struct installed_package *closest(const struct installed_list *list,
                                               const struct installed_package *package)
{
    const struct installed_package *found = NULL;
    for (const struct installed_package *one = list->items; one < list->items + list->count; one++)
        if (is_same_package(one, package) &&
            (!found || strcmp(version_of(one), version_of(package)) == 0))
            found = one;
    return found;
}

bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                            const struct installed_list *added, struct error *err)
{
    const size_t count_before = kept->count;
    for (size_t i = 0; i < added->count; i++) {
        const struct installed_package *package = &added->items[i];
        const struct installed_package *old =
            closest(&(struct installed_list){kept->items, count_before}, package);
        if (!old)
            POOL_PUSH(pool, kept, *package);
        else if (strcmp(version_of(old), version_of(package)) != 0)
            return fail(err, REASON_SESSION,
                        "install: the session has %s %s, and this would add %s; name that version "
                        "too, or use another session",
                        old->name, version_of(old), version_of(package));
    }
    return true;
}
