#include "contract/seal/demands.h"

#include <string.h>

#include "contract/seal/run_settings.h"
#include "core/base/text.h"

void demands_put(struct pool *pool, json_t *contract, const struct policy *policy,
                 const struct request *request, const struct authority *authority)
{
    const struct run_settings settings = run_settings_of(pool, policy, request, authority);
    json_t *demands = NULL;
    for (size_t i = 0; i < settings.count; i++) {
        const struct run_setting *setting = &settings.items[i];
        if (!setting->is_demanded || (setting->tier && setting->tier < authority->tier))
            continue;
        demands = demands ? demands : put_object(contract, "demands");
        put(demands, setting->field, json_incref(setting->value));
    }
}

/* The first element of `list` that `other` lacks, or NULL. */
static const json_t *first_missing(const json_t *list, const json_t *other)
{
    json_auto_t *present = json_object();
    for (size_t i = 0; i < json_array_size(other); i++)
        put(present, json_string_value(json_array_get(other, i)) ?: "", json_true());
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_object_get(present, json_string_value(json_array_get(list, i)) ?: ""))
            return json_array_get(list, i);
    return NULL;
}

static int rank_of_action(const json_t *action)
{
    return name_index(data_loss_action_names, DATA_LOSS_ACTION_COUNT,
                      json_string_value(action) ?: "");
}

static bool is_met(const struct run_setting *own, const json_t *demand)
{
    if (!own->value || json_typeof(own->value) != json_typeof(demand))
        return false;
    switch (own->rule) {
    case MEET_AT_MOST:
        return json_integer_value(own->value) <= json_integer_value(demand);
    case MEET_AT_LEAST:
        return json_integer_value(own->value) >= json_integer_value(demand);
    case MEET_AS_STRICT_AN_ACTION:
        return rank_of_action(demand) >= 0 && rank_of_action(own->value) >= rank_of_action(demand);
    case MEET_ALL_OF:
        return !first_missing(demand, own->value);
    case MEET_ONLY_OF:
        return !first_missing(own->value, demand);
    default:
        return json_equal(own->value, demand);
    }
}

static const char *show(struct pool *pool, const json_t *value, enum unit unit)
{
    if (json_is_integer(value))
        return pool_strdup(pool, quantity_format(json_integer_value(value), unit).text);
    if (json_is_string(value))
        return pool_printf(pool, "%.100s", json_string_value(value));
    return json_is_true(value) ? "true" : json_is_false(value) ? "false" : "something else";
}

/* How the runner's setting falls short, as the end of "this runner's policy ...". */
static const char *shortfall(struct pool *pool, const struct run_setting *own, const json_t *demand)
{
    if (!own->value)
        return "does not set it";
    if (own->rule == MEET_ALL_OF)
        return pool_printf(pool, "lacks %s", show(pool, first_missing(demand, own->value), 0));
    if (own->rule == MEET_ONLY_OF)
        return pool_printf(pool, "also has %s", show(pool, first_missing(own->value, demand), 0));
    return pool_printf(pool, "has %s in place of %s", show(pool, own->value, own->unit),
                       show(pool, demand, own->unit));
}

static const struct run_setting *find(const struct run_settings *settings, const char *field)
{
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].field, field) == 0)
            return &settings->items[i];
    return NULL;
}

bool demands_check(struct pool *pool, json_t *demands, const struct policy *policy,
                   const struct request *request, const struct authority *authority, enum tier tier,
                   struct error *err)
{
    enum { OTHERS_SHOWN_BYTES = 300 };
    if (json_object_size(demands) == 0)
        return true;
    const struct run_settings settings = run_settings_of(pool, policy, request, authority);
    const char *first = NULL;
    const char *why = NULL;
    AUTO_BUF struct buf others = {0};
    const char *field;
    json_t *demand;
    json_object_foreach (demands, field, demand) {
        const struct run_setting *own = find(&settings, field);
        if (own && ((own->tier && own->tier != tier) || is_met(own, demand)))
            continue;
        if (!first) {
            first = field;
            why = own ? shortfall(pool, own, demand) : "has no such setting for this run";
        } else if (others.len < OTHERS_SHOWN_BYTES) {
            buf_printf(&others, "%s%.100s", others.len ? ", " : "; it also falls short in ", field);
        }
    }
    return !first ||
           fail(err, REASON_POLICY,
                "%.200s: the policy that sealed this contract demands it, but %s %s%s" FIX_MARK
                "give the runner that policy too, with --policy or SBX_POLICY",
                first, policy->path ? "this runner's policy" : "this runner's built-in policy", why,
                buf_text(&others));
}
