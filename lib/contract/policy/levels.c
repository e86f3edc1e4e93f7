/* The policy's `risk`. Where the file does not say, a level is as strict as the one below it. */
#include "contract/policy/reader.h"
#include "core/base/text.h"

#define INHERITED "inherited_ceilings"

enum approval { APPROVAL_NONE, APPROVAL_REQUIRED };
static const char *const approval_names[] = {"none", "required"};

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
    if (!json_object_get(said, "approval") && below->needs_approval && !level->needs_approval) {
        level->needs_approval = true;
        put_text(doc, "approval", approval_names[APPROVAL_REQUIRED]);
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

/* Without what it inherits. */
static bool read_level(const struct doc_reader *reader, const struct node *node, enum risk risk,
                       struct risk_level *level, struct strings *listed)
{
    enum approval approval = risk == RISK_CRITICAL ? APPROVAL_REQUIRED : APPROVAL_NONE;
    const char *limit_names[LIMIT_COUNT];
    *level = (struct risk_level){0};
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        limit_names[i] = limit_specs[i].field;
        level->ceiling_origins[i] = risk;
    }
    const struct doc_field fields[] = {
        {"tier", .choice = &level->tier, .choices = NAMES(tier_names)},
        {"defaults", .limits = &level->defaults},
        {"ceilings", .limits = &level->ceilings},
        {"runtime_class", .text = &level->runtime_class, .check = check_runtime_class},
        {"approval", .choice = &approval, .choices = NAMES(approval_names)},
        {listed ? INHERITED : NULL, .list = listed, .choices = NAMES(limit_names)},
    };
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    if (is_same_text(level->runtime_class, ""))
        level->runtime_class = NULL;
    level->needs_approval = approval == APPROVAL_REQUIRED;
    return level->needs_approval || risk != RISK_CRITICAL ||
           fail_at(FIELD(node, "approval"), reader->err, REASON_BAD_INPUT,
                   "a critical run always needs an approval");
}

bool read_levels(const struct doc_reader *reader, const struct node *node)
{
    if (!read_object(node, NAMES(risk_names), reader->err))
        return false;
    for (enum risk risk = RISK_LOW; risk < RISK_END; risk++) {
        struct risk_level *level = &reader->policy->levels[risk];
        const struct node own = node_get(node, risk_names[risk]);
        const json_t *said = json_object_get(json_object_get(reader->file, "risk"), own.key);
        struct strings listed = {0};
        if (!read_level(reader, &own, risk, level, &listed))
            return false;
        if (risk > RISK_LOW) {
            inherit_settings(level - 1, level, said, own.value);
            inherit_ceilings(level - 1, level, said, &listed, own.value);
        }
    }
    return true;
}

bool check_levels(const struct doc_reader *reader, const struct node *node)
{
    if (!read_object(node, NAMES(risk_names), reader->err))
        return false;
    for (enum risk risk = RISK_LOW; risk < RISK_END; risk++) {
        const struct node own = node_get(node, risk_names[risk]);
        if (own.value && !read_level(reader, &own, risk, &(struct risk_level){0}, NULL))
            return false;
    }
    return true;
}

/* Removes from `said` each value that `layer` has too. */
static void unsay(json_t *said, json_t *layer)
{
    const char *key;
    json_t *value;
    json_object_foreach (layer, key, value)
        if (json_is_object(value))
            unsay(json_object_get(said, key), value);
        else
            json_object_del(said, key);
}

/* What the top level says of a level must not free a tenant from what it sets for a lower one. No
 * RuntimeClass is stricter than another, so one that differs from the level's below stays. */
json_t *levels_said(const json_t *top, json_t *layer, json_t *merged)
{
    json_t *said = json_deep_copy(top);
    for (enum risk risk = RISK_MEDIUM; risk < RISK_END; risk++) {
        json_t *level = json_object_get(said, risk_names[risk]);
        const json_t *listed = json_object_get(level, INHERITED);
        for (size_t i = 0; i < json_array_size(listed); i++)
            json_object_del(json_object_get(level, "ceilings"),
                            json_string_value(json_array_get(listed, i)));
        json_object_del(json_object_get(merged, risk_names[risk]), INHERITED);

        for (enum risk lower = RISK_LOW; lower < risk; lower++)
            unsay(level, json_object_get(layer, risk_names[lower]));
        const char *class = doc_text(json_object_get(top, risk_names[risk]), "runtime_class");
        const char *below = doc_text(json_object_get(top, risk_names[risk - 1]), "runtime_class");
        if (class && *class && !is_same_text(class, below))
            put_text(level, "runtime_class", class);
    }
    json_auto_t *own = json_deep_copy(layer);
    lay_over(said, own);
    return said;
}
