#include "contract/request/artifact_rules.h"

#include <string.h>

#include "core/base/media.h"
#include "core/base/text.h"
#include "sandbox/workspace/files.h"

enum { GLOBS_MAX = 256, TYPES_MAX = 64 };

const struct range artifact_bytes_range = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
const struct range artifact_count_range = {UNIT_COUNT, 1, DOC_INTEGER_MAX};

static const char *const selection_names[SELECT_END] = {
    [SELECT_ALL] = "all", [SELECT_CHANGED] = "changed", [SELECT_OUTPUTS] = "outputs"};

bool artifact_rules_read(const struct doc_reader *reader, const struct node *node,
                         struct artifact_rules *out)
{
    const struct doc_field fields[] = {
        {"paths", .list = &out->paths},
        {"select", .choice = &out->select, .choices = NAMES(selection_names)},
        {"max_bytes", .quantity = &out->max_bytes, .range = artifact_bytes_range},
        {"max_count", .quantity = &out->max_count, .range = artifact_count_range},
        {"types", .list = &out->types},
    };
    out->has_paths = node_is_set(FIELD(node, "paths"));
    out->has_types = node_is_set(FIELD(node, "types"));
    return read_fields(reader, node, FIELDS(fields));
}

void artifact_rules_put(json_t *doc, const struct artifact_rules *rules)
{
    json_t *artifacts = put_object(doc, "artifacts");
    if (rules->has_paths || rules->paths.count)
        put_strings(artifacts, "paths", &rules->paths);
    if (rules->select)
        put_text(artifacts, "select", selection_names[rules->select]);
    if (rules->max_bytes)
        put_integer(artifacts, "max_bytes", rules->max_bytes);
    if (rules->max_count)
        put_integer(artifacts, "max_count", rules->max_count);
    if (rules->has_types || rules->types.count)
        put_strings(artifacts, "types", &rules->types);
    if (json_object_size(artifacts) == 0)
        json_object_del(doc, "artifacts");
}

/* Whether each is a +TYPE, and so leaves the types before it in place. */
static bool only_add(const struct strings *types)
{
    for (size_t i = 0; i < types->count; i++)
        if (*types->items[i] != '+')
            return false;
    return true;
}

void artifact_rules_lay_over(struct pool *pool, struct artifact_rules *rules,
                             const struct artifact_rules *flags, bool has_dir)
{
    if (flags->paths.count > 0) {
        rules->paths = flags->paths;
        rules->select = rules->select == SELECT_OUTPUTS ? SELECT_CHANGED : rules->select;
    } else if (has_dir && !rules->has_paths) {
        strings_add(pool, &rules->paths, OUTPUT_DIR "/**");
        rules->select = rules->select ? rules->select : SELECT_OUTPUTS;
    }
    if (flags->types.count > 0) {
        const bool extends_list = rules->has_types && only_add(&flags->types);
        const bool extends_none = extends_list && rules->types.count == 0;
        struct strings types = {0};
        if (extends_list)
            strings_add_all(pool, &types, &rules->types);
        for (size_t i = 0; i < flags->types.count; i++)
            strings_add(pool, &types, flags->types.items[i] + extends_none);
        rules->types = types;
    }
    rules->max_bytes = flags->max_bytes ? flags->max_bytes : rules->max_bytes;
    rules->max_count = flags->max_count ? flags->max_count : rules->max_count;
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
    *globs = settled;
    return true;
}

static void settle_types(struct pool *pool, const struct strings *defaults,
                         struct artifact_rules *rules)
{
    const struct strings given = rules->types;
    rules->types = (struct strings){0};
    if (given.count > 0 ? only_add(&given) : !rules->has_types)
        strings_add_all(pool, &rules->types, defaults);
    for (size_t i = 0; i < given.count; i++)
        strings_add_once(pool, &rules->types, given.items[i] + (*given.items[i] == '+'));
    rules->has_types = true;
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
    if (rules->has_paths && rules->paths.count == 0)
        return true; /* nothing leaves */
    if (!rules->select)
        rules->select = rules->paths.count > 0 ? SELECT_CHANGED : SELECT_OUTPUTS;
    if (rules->paths.count == 0) {
        strings_add(pool, &rules->paths, OUTPUT_DIR "/**");
        if (rules->select == SELECT_OUTPUTS)
            strings_add(pool, &rules->paths, "**");
    }
    settle_types(pool, &defaults->types, rules);
    return settle_globs(pool, &rules->paths, err) && check_types(&rules->types, ceilings, err) &&
           settle_bound("max_bytes", UNIT_BYTES, defaults->max_bytes, ceilings->max_bytes,
                        &rules->max_bytes, err) &&
           settle_bound("max_count", UNIT_COUNT, defaults->max_count, ceilings->max_count,
                        &rules->max_count, err);
}
