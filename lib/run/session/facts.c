#include "run/session/facts.h"

#include <string.h>

#include "core/base/clock.h"

static const char *const state_names[] = {
    [SESSION_RESUMED] = "resumed",     [SESSION_ACTIVE] = "active",
    [SESSION_SUSPENDED] = "suspended", [SESSION_EXPIRED] = "expired",
    [SESSION_DESTROYED] = "destroyed", [SESSION_DAMAGED] = "damaged",
};

static void put_content_facts(json_t *doc, const struct session_facts *facts)
{
    put_integer(doc, "steps", facts->steps);
    put_integer(doc, "size", facts->size);
    put_integer(doc, "files", facts->files);
    put_text(doc, "sha256", facts->sha256);
    put_time(doc, "expires_at", facts->expires_at_ms);
}

json_t *session_document(const struct session_facts *facts, enum session_state state)
{
    const struct session_terms *terms = &facts->terms;
    json_t *doc = doc_new("session");
    put_text(doc, "name", facts->name);
    put_text(doc, "tenant_id", facts->tenant_id);
    put_text(doc, "state", state_names[state]);
    put_text(doc, "execution_id", facts->execution_id);
    put_time(doc, "time", facts->time_ms);
    put_content_facts(doc, facts);
    put_text(doc, "policy_version", terms->policy_version);
    put_text(doc, "runner_policy_version", terms->runner_policy_version);
    put_text(doc, "language", terms->language);
    put_text(doc, "tier", tier_names[terms->tier]);
    put_text(doc, "runtime", terms->runtime);
    put_text(doc, "exact_runtime", terms->exact_runtime);
    installed_put(doc, &facts->installed);
    return doc;
}

void session_record_put(json_t *record, const struct session_facts *facts, enum session_state state)
{
    put_text(record, "session", facts->name);
    put_text(record, "state", state_names[state]);
    if (facts->steps > 0 && state != SESSION_ACTIVE)
        put_content_facts(record, facts);
}

static bool read_terms(const struct node *doc, struct session_terms *out, struct error *err)
{
    return read_text(FIELD(doc, "policy_version"), &out->policy_version, err) &&
           read_text(FIELD(doc, "runner_policy_version"), &out->runner_policy_version, err) &&
           read_text(FIELD(doc, "language"), &out->language, err) &&
           read_choice(FIELD(doc, "tier"), NAMES(tier_names), &out->tier, err) &&
           read_text(FIELD(doc, "runtime"), &out->runtime, err) &&
           read_text(FIELD(doc, "exact_runtime"), &out->exact_runtime, err);
}

static bool read_installed(struct pool *pool, const struct node *list, struct installed_list *out,
                           struct error *err)
{
    if (!read_array(list, DOC_VALUES_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node node = node_at(list, i);
        struct installed package = {0};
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

bool session_facts_read(struct pool *pool, json_t *doc, struct session_facts *out,
                        struct error *err)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    const struct node root = {.value = doc};
    *out = (struct session_facts){0};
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
           read_terms(&root, &out->terms, err) &&
           read_installed(pool, FIELD(&root, "installed"), &out->installed, err);
}

bool session_has_expired(const struct session_facts *facts)
{
    return facts->expires_at_ms && unix_ms() >= facts->expires_at_ms;
}

bool session_check_terms(const struct session_facts *facts, const struct session_terms *terms,
                         struct error *err)
{
    const struct session_terms *own = &facts->terms;
    const struct {
        const char *what;
        const char *own;
        const char *asked;
    } rows[] = {
        {"under the policy version", own->policy_version, terms->policy_version},
        {"under the runner's policy version", own->runner_policy_version,
         terms->runner_policy_version},
        {"in the runtime for", own->language, terms->language},
        {"in a runtime of the tier", tier_names[own->tier], tier_names[terms->tier]},
        {"in the runtime", own->runtime, terms->runtime},
        {"in the runtime", own->exact_runtime, terms->exact_runtime},
    };
    for (size_t i = 0; i < LEN(rows); i++)
        if (rows[i].asked && (!rows[i].own || strcmp(rows[i].own, rows[i].asked) != 0))
            return fail(err, REASON_SESSION,
                        "session %s was made %s %.300s, and cannot resume with %.300s; use that "
                        "one, or another session",
                        facts->name, rows[i].what, rows[i].own ? rows[i].own : "none",
                        rows[i].asked);
    return true;
}
