#include "contract/artifact_rules.h"

#include <string.h>

#include "base/files.h"
#include "base/media.h"
#include "base/text.h"

enum { GLOBS_MAX = 256, TYPES_MAX = 64 };

bool artifact_rules_read(struct pool *pool, const struct node *node, struct artifact_rules *out,
                         struct error *err)
{
    static const char *const fields[] = {"paths", "max_bytes", "max_count", "types"};
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, DOC_INTEGER_MAX};
    out->is_set = node_is_set(node);
    out->is_sealed = doc_is(node->parent->value, "contract");
    out->has_paths = node_is_set(FIELD(node, "paths"));
    out->has_types = node_is_set(FIELD(node, "types"));
    return read_object(node, NAMES(fields), err) &&
           read_strings(FIELD(node, "paths"), pool, &out->paths, err) &&
           read_strings(FIELD(node, "types"), pool, &out->types, err) &&
           read_quantity(FIELD(node, "max_bytes"), &size, &out->max_bytes, err) &&
           read_quantity(FIELD(node, "max_count"), &count, &out->max_count, err);
}

void artifact_rules_put(json_t *doc, const struct artifact_rules *rules)
{
    if (!rules->is_set && !rules->paths.count && !rules->types.count)
        return;
    json_t *artifacts = put_object(doc, "artifacts");
    if (rules->has_paths || rules->paths.count)
        put_strings(artifacts, "paths", &rules->paths);
    if (rules->max_bytes)
        put_integer(artifacts, "max_bytes", rules->max_bytes);
    if (rules->max_count)
        put_integer(artifacts, "max_count", rules->max_count);
    if (rules->has_types || rules->types.count)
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

/* Drops a leading "./", which no path in a workspace has. */
static bool settle_globs(struct pool *pool, struct strings *globs, struct error *err)
{
    struct strings settled = {0};
    if (globs->count > GLOBS_MAX)
        return fail(err, REASON_BAD_INPUT, "artifacts.paths: at most %d fit", GLOBS_MAX);
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];
        while (starts_with(glob, "./"))
            glob += 2;
        if (!*glob || strcmp(glob, ".") == 0)
            glob = *globs->items[i] ? "**" : "";
        const char *framed = pool_printf(pool, "/%s/", glob);
        if (!*glob || *glob == '/' || strstr(glob, "//") || strstr(framed, "/../") ||
            strstr(framed, "/./") || strlen(glob) > FILES_PATH_MAX ||
            !utf8_is_valid(bytes_of(glob)))
            return fail(err, REASON_BAD_INPUT,
                        "artifacts.paths: \"%.60s\" is not a glob relative to the workspace, as "
                        "out/*.png is",
                        globs->items[i]);
        strings_add(pool, &settled, glob);
    }
    if (settled.count == 0)
        strings_add(pool, &settled, "out/**");
    *globs = settled;
    return true;
}

static bool check_types(const struct strings *types, const struct artifact_bounds *ceilings,
                        struct error *err)
{
    if (types->count > TYPES_MAX)
        return fail(err, REASON_BAD_INPUT, "artifacts.types: at most %d fit", TYPES_MAX);
    if (!media_check_types(types, err))
        return fail_in(err, "artifacts.types");
    for (size_t i = 0; ceilings->has_types && i < types->count; i++)
        if (!media_is_among(types->items[i], &ceilings->types))
            return fail(err, REASON_POLICY,
                        "artifacts.types: %s is not among the policy's artifacts.ceilings.types",
                        types->items[i]);
    return true;
}

bool artifact_rules_settle(struct pool *pool, const struct policy *policy,
                           struct artifact_rules *rules, struct error *err)
{
    const struct artifact_bounds *defaults = &policy->artifacts.defaults;
    const struct artifact_bounds *ceilings = &policy->artifacts.ceilings;
    /* Nothing leaves. The first release sealed every contract so, with no list at all. */
    if (rules->paths.count == 0 && (rules->has_paths || rules->is_sealed))
        return true;
    if (rules->types.count == 0 && !rules->has_types)
        rules->types = defaults->types;
    rules->has_types = true;
    return settle_globs(pool, &rules->paths, err) && check_types(&rules->types, ceilings, err) &&
           settle_bound("max_bytes", UNIT_BYTES, defaults->max_bytes, ceilings->max_bytes,
                        &rules->max_bytes, err) &&
           settle_bound("max_count", UNIT_COUNT, defaults->max_count, ceilings->max_count,
                        &rules->max_count, err);
}
