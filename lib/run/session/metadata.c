#include "run/session/metadata.h"

#include <string.h>

#include "contract/request/packages.h"
#include "core/base/clock.h"
#include "core/base/text.h"

static const char *const state_names[] = {
    [SESSION_RESUMED] = "resumed",     [SESSION_ACTIVE] = "active",
    [SESSION_SUSPENDED] = "suspended", [SESSION_EXPIRED] = "expired",
    [SESSION_DESTROYED] = "destroyed", [SESSION_DAMAGED] = "damaged",
    [SESSION_IDLE] = "idle",
};

static void put_totals(json_t *doc, const struct session_metadata *meta)
{
    put_integer(doc, "steps", meta->steps);
    put_integer(doc, "size", meta->size);
    put_integer(doc, "files", meta->files);
    put_text(doc, "sha256", meta->sha256);
    put_time(doc, "expires_at", meta->expires_at_ms);
}

static void put_runtime(json_t *doc, const struct runtime_pin *pin)
{
    put_text(doc, "runtime", pin->runtime);
    put_text(doc, "exact_runtime", pin->exact_runtime);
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
    put_text(doc, "language", meta->language);
    put_text(doc, "tier", tier_names[config->tier]);
    put_runtime(doc,
                config->runtimes.count > 0 ? config->runtimes.items : &(struct runtime_pin){0});
    json_t *runtimes = put_array(doc, "runtimes");
    for (size_t i = 0; i < config->runtimes.count; i++) {
        json_t *pin = append_object(runtimes);
        put_text(pin, "language", config->runtimes.items[i].language);
        put_runtime(pin, &config->runtimes.items[i]);
    }
    put_text(doc, "risk", risk_names[config->risk]);
    put(doc, "has_unapproved_steps", json_boolean(config->has_unapproved_steps));
    put(doc, "has_approved_live_steps", json_boolean(config->has_approved_live_steps));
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

static bool read_pin(struct pool *pool, const struct node *node, struct runtime_pins *out,
                     struct error *err)
{
    struct runtime_pin pin = {0};
    if (!read_text(FIELD(node, "language"), &pin.language, err) ||
        !read_text(FIELD(node, "runtime"), &pin.runtime, err) ||
        !read_text(FIELD(node, "exact_runtime"), &pin.exact_runtime, err))
        return false;
    if (pin.language)
        POOL_PUSH(pool, out, pin);
    return true;
}

/* Before form 3 a session had one runtime, and did not say whether its steps were approved. */
static bool read_config(struct pool *pool, const struct node *root, struct session_config *out,
                        struct error *err)
{
    const struct node pins = node_get(root, "runtimes");
    if (!(node_is_set(&pins) ? read_array(&pins, READ_LIST_MAX, err)
                             : read_pin(pool, root, &out->runtimes, err)))
        return false;
    for (size_t i = 0; i < json_array_size(pins.value); i++)
        if (!read_pin(pool, (const struct node[]){node_at(&pins, i)}, &out->runtimes, err))
            return false;
    out->has_unapproved_steps = true;
    return read_text(FIELD(root, "policy_version"), &out->policy_version, err) &&
           read_text(FIELD(root, "runner_policy_version"), &out->runner_policy_version, err) &&
           read_choice(FIELD(root, "tier"), NAMES(tier_names), &out->tier, err) &&
           read_choice(FIELD(root, "risk"), NAMES(risk_names), &out->risk, err) &&
           read_bool(FIELD(root, "has_unapproved_steps"), &out->has_unapproved_steps, err) &&
           read_bool(FIELD(root, "has_approved_live_steps"), &out->has_approved_live_steps, err);
}

bool session_metadata_read(struct pool *pool, json_t *doc, struct session_metadata *out,
                           struct error *err)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    const struct node root = {.value = doc};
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
           read_text(FIELD(&root, "language"), &out->language, err) &&
           read_bool(FIELD(&root, "is_behind"), &out->is_behind, err) &&
           read_config(pool, &root, &out->config, err) &&
           installed_read(pool, FIELD(&root, "installed"), &out->installed, err);
}

bool session_has_expired(const struct session_metadata *meta)
{
    return meta->expires_at_ms && unix_ms() >= meta->expires_at_ms;
}

struct runtime_pin *session_find_pin(const struct session_config *config, const char *language)
{
    for (size_t i = 0; i < config->runtimes.count; i++)
        if (is_same_text(config->runtimes.items[i].language, language))
            return &config->runtimes.items[i];
    return NULL;
}

/* What one step leaves running, or leaves for an interpreter to load, acts in the next one. */
static bool check_approvals(const struct session_metadata *meta, const struct session_config *step,
                            struct error *err)
{
    if (step->has_approved_live_steps && meta->config.has_unapproved_steps)
        return fail(err, REASON_SESSION,
                    "session %s has steps that nobody approved, and what they left could act with "
                    "this live step's approval; use another session",
                    meta->name);
    return !step->has_unapproved_steps || !meta->config.has_approved_live_steps ||
           fail(err, REASON_SESSION,
                "session %s has live steps that needed approval, and takes no step without one; "
                "use another session, or --from-session %s to work on a copy of its files",
                meta->name, meta->name);
}

bool session_check_config(const struct session_metadata *meta, const struct session_config *step,
                          struct error *err)
{
    const struct session_config *own = &meta->config;
    const struct runtime_pin *asked = step->runtimes.items;
    const struct runtime_pin *pin = session_find_pin(own, asked->language) ?: asked;
    const struct {
        const char *what;
        const char *own;
        const char *asked;
    } rows[] = {
        {"under the policy version", own->policy_version, step->policy_version},
        {"under the runner's policy version", own->runner_policy_version,
         step->runner_policy_version},
        {"in a runtime of the tier", tier_names[own->tier], tier_names[step->tier]},
        {"in the runtime", pin->runtime, asked->runtime},
        {"in the runtime", pin->exact_runtime, asked->exact_runtime},
    };
    for (size_t i = 0; i < LEN(rows); i++)
        if (rows[i].asked && (!rows[i].own || strcmp(rows[i].own, rows[i].asked) != 0))
            return fail(err, REASON_SESSION,
                        "session %s was made %s %.300s, and cannot resume with %.300s; use that "
                        "one, or another session",
                        meta->name, rows[i].what, rows[i].own ? rows[i].own : "none",
                        rows[i].asked);
    return check_approvals(meta, step, err);
}

struct session_config session_join_config(struct pool *pool, const struct session_config *session,
                                          const struct session_config *step)
{
    struct session_config joined = *step;
    joined.runtimes = (struct runtime_pins){0};
    for (size_t i = 0; i < session->runtimes.count; i++)
        POOL_PUSH(pool, &joined.runtimes, session->runtimes.items[i]);
    if (!session_find_pin(session, step->runtimes.items->language))
        POOL_PUSH(pool, &joined.runtimes, *step->runtimes.items);
    joined.risk = MAX(step->risk, session->risk);
    joined.has_unapproved_steps |= session->has_unapproved_steps;
    joined.has_approved_live_steps |= session->has_approved_live_steps;
    return joined;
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
