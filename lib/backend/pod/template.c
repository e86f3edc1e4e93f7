#include "backend/pod/template.h"

#include <inttypes.h>

#include "core/json/yaml.h"

static json_t *filled(json_t *template, const json_t *values);

static json_t *filled_object(json_t *template, const json_t *values)
{
    json_t *object = json_object();
    const char *key;
    json_t *member;
    json_object_foreach (template, key, member) {
        json_auto_t *value = filled(member, values);
        if (!json_is_null(value) && !(json_is_array(value) && json_array_size(value) == 0))
            json_object_set(object, key, value);
    }
    return object;
}

static json_t *filled_array(const json_t *template, const json_t *values)
{
    json_t *array = json_array();
    for (size_t i = 0; i < json_array_size(template); i++) {
        json_auto_t *value = filled(json_array_get(template, i), values);
        if (json_is_array(value))
            json_array_extend(array, value);
        else
            json_array_append(array, value);
    }
    return array;
}

static json_t *filled(json_t *template, const json_t *values)
{
    if (json_is_object(template))
        return filled_object(template, values);
    if (json_is_array(template))
        return filled_array(template, values);
    const char *text = json_string_value(template);
    const json_t *value = text && *text == '$' ? json_object_get(values, text + 1) : NULL;
    return json_deep_copy(value ? value : template);
}

json_t *template_fill(struct pool *pool, const char *template, const json_t *values,
                      struct error *err)
{
    json_auto_t *parsed = yaml_parse(bytes_of(template), NULL, err);
    return parsed ? doc_keep(pool, filled(parsed, values)) : NULL;
}

void put_names(json_t *object, const char *key, const struct strings *names)
{
    json_t *list = put_array(object, key);
    for (size_t i = 0; i < names->count; i++)
        put_text(append_object(list), "name", names->items[i]);
}

void put_amount(json_t *object, const char *key, int64_t amount, const char *suffix)
{
    put(object, key, json_sprintf("%" PRId64 "%s", amount, suffix));
}
