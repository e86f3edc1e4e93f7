/* The policy's `risk`. Where the file does not say, a level is as strict as the one below it. */
#include "contract/policy/reader.h"
#include "core/base/text.h"

#define INHERITED "inherited_ceilings"

/* An empty name is the cluster's default runtime, as in a pod's spec. */
static bool check_runtime_class(const char *name, struct error *err)
{
    return !*name || check_object_name(name, err);
}

static bool is_stricter(int64_t limit, int64_t other)
{
    return limit && (!other || limit < other);
}

/* `said` is the level as the file has it, and `doc` as it is in force. */
static void inherit_settings(const struct risk_level *below, struct risk_level *level,
                             const json_t *said, json_t *doc)
{
    if (!json_object_get(said, "tier") && below->tier > level->tier) {
        level->tier = below->tier;
        put_text(doc, "tier", tier_names[level->tier]);
    }
    if (!json_object_get(said, "runtime_class") && below->runtime_class) {
        level->runtime_class = below->runtime_class;
        put_text(doc, "runtime_class", level->runtime_class);
    }
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        const char *field = limit_specs[i].field;
        if (json_object_get(json_object_get(said, "defaults"), field) ||
            !is_stricter(below->defaults.of[i], level->defaults.of[i]))
            continue;
        level->defaults.of[i] = below->defaults.of[i];
        put_integer(json_object_get(doc, "defaults"), field, level->defaults.of[i]);
    }
}

/* A level keeps its own ceilings in the document, and lists those that a lower one overrides. */
static void inherit_ceilings(const struct risk_level *below, struct risk_level *level,
                             const json_t *said, const struct strings *listed, json_t *doc)
{
    json_auto_t *inherited = json_array();
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        const char *field = limit_specs[i].field;
        const bool is_own = json_object_get(json_object_get(said, "ceilings"), field) &&
                            !strings_have(listed, field);
        if (is_own || !is_stricter(below->ceilings.of[i], level->ceilings.of[i]))
            continue;
        level->ceilings.of[i] = below->ceilings.of[i];
        level->ceiling_origins[i] = below->ceiling_origins[i];
        json_array_append_new(inherited, json_string(field));
    }
    if (json_array_size(inherited) > 0)
        put(doc, INHERITED, json_incref(inherited));
    else
        json_object_del(doc, INHERITED);
}

static bool read_level(const struct doc_reader *reader, const struct node *node, enum risk risk)
{
    struct risk_level *level = &reader->policy->levels[risk];
    struct strings listed = {0};
    const char *limit_names[LIMIT_COUNT];
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        limit_names[i] = limit_specs[i].field;
        level->ceiling_origins[i] = risk;
    }
    const struct doc_field fields[] = {
        {"tier", .choice = &level->tier, .choices = NAMES(tier_names)},
        {"defaults", .limits = &level->defaults},
        {"ceilings", .limits = &level->ceilings},
        {"runtime_class", .text = &level->runtime_class, .check = check_runtime_class},
        {INHERITED, .list = &listed, .choices = NAMES(limit_names)},
    };
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    if (is_same_text(level->runtime_class, ""))
        level->runtime_class = NULL;
    if (risk > RISK_LOW) {
        const json_t *said = json_object_get(json_object_get(reader->file, "risk"), node->key);
        inherit_settings(level - 1, level, said, node->value);
        inherit_ceilings(level - 1, level, said, &listed, node->value);
    }
    return true;
}

bool read_levels(const struct doc_reader *reader, const struct node *node)
{
    if (!read_object(node, NAMES(risk_names), reader->err))
        return false;
    for (enum risk risk = RISK_LOW; risk < RISK_END; risk++)
        if (!read_level(reader, FIELD(node, risk_names[risk]), risk))
            return false;
    return true;
}
