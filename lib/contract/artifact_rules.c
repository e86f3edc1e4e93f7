#include "contract/artifact_rules.h"

bool artifact_rules_read(struct pool *pool, const struct node *node, struct artifact_rules *out,
                         struct error *err)
{
    static const char *const fields[] = {"paths", "max_bytes", "max_count", "types"};
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, DOC_INTEGER_MAX};
    out->is_set = node_is_set(node);
    return read_object(node, NAMES(fields), err) &&
           read_strings(FIELD(node, "paths"), pool, &out->paths, err) &&
           read_strings(FIELD(node, "types"), pool, &out->types, err) &&
           read_quantity(FIELD(node, "max_bytes"), &size, &out->max_bytes, err) &&
           read_quantity(FIELD(node, "max_count"), &count, &out->max_count, err);
}

void artifact_rules_put(json_t *doc, const struct artifact_rules *rules)
{
    if (!rules->is_set && !rules->paths.count)
        return;
    json_t *artifacts = put_object(doc, "artifacts");
    if (rules->paths.count)
        put_strings(artifacts, "paths", &rules->paths);
    if (rules->max_bytes)
        put_integer(artifacts, "max_bytes", rules->max_bytes);
    if (rules->max_count)
        put_integer(artifacts, "max_count", rules->max_count);
    if (rules->types.count)
        put_strings(artifacts, "types", &rules->types);
}

static bool settle_bound(const char *field, enum unit unit, int64_t usual, int64_t ceiling,
                         int64_t *value, struct error *err)
{
    if (!*value)
        *value = MIN(usual, ceiling);
    return *value <= ceiling ||
           fail(err, REASON_POLICY, "artifacts.%s: %s is above the policy's ceiling of %s", field,
                quantity_format(*value, unit).text, quantity_format(ceiling, unit).text);
}

bool artifact_rules_settle(struct pool *pool, const struct policy *policy,
                           struct artifact_rules *rules, struct error *err)
{
    const struct artifact_bounds *defaults = &policy->artifacts.defaults;
    const struct artifact_bounds *ceilings = &policy->artifacts.ceilings;
    if (rules->paths.count == 0)
        strings_add(pool, &rules->paths, "out/**");
    if (rules->types.count == 0)
        rules->types = defaults->types;
    return settle_bound("max_bytes", UNIT_BYTES, defaults->max_bytes, ceilings->max_bytes,
                        &rules->max_bytes, err) &&
           settle_bound("max_count", UNIT_COUNT, defaults->max_count, ceilings->max_count,
                        &rules->max_count, err);
}
