#include "core/json/node.h"

#include <stdio.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/base/clock.h"
#include "core/base/text.h"

struct node node_get(const struct node *object, const char *key)
{
    return (struct node){
        .value = json_object_get(object->value, key), .parent = object, .key = key};
}

struct node node_at(const struct node *array, size_t index)
{
    return (struct node){
        .value = json_array_get(array->value, index), .parent = array, .index = index};
}

const struct node *node_root(const struct node *node)
{
    return node->parent ? node_root(node->parent) : node;
}

bool node_is_set(const struct node *node)
{
    return node->value && !json_is_null(node->value);
}

void node_add_path(struct buf *out, const struct node *node)
{
    if (!node->parent)
        return;
    node_add_path(out, node->parent);
    if (node->key)
        buf_printf(out, "%s%.80s", node->parent->parent ? "." : "", node->key);
    else
        buf_printf(out, "[%zu]", node->index);
}

struct index_key node_index_key(size_t index)
{
    struct index_key key;
    (void)snprintf(key.text, sizeof key.text, "%zu", index);
    return key;
}

static const json_t *place_of(const struct node *node)
{
    if (!node->parent)
        return node->lines;
    const struct index_key index = node_index_key(node->index);
    return json_object_get(place_of(node->parent), node->key ? node->key : index.text);
}

void node_blame(const struct node *node, struct error *err)
{
    AUTO_BUF struct buf path = {0};
    node_add_path(&path, node);
    if (path.len > 0)
        error_prefix(err, "%s", buf_text(&path));
    /* A field that is missing has no line, so the nearest field around it gives one. */
    while (node->parent && !place_of(node))
        node = node->parent;
    json_int_t line = json_integer_value(json_object_get(place_of(node), NODE_LINE_KEY));
    if (line > 0)
        error_prefix(err, "line %" JSON_INTEGER_FORMAT, line);
    if (node_root(node)->file)
        error_prefix(err, "%s", node_root(node)->file);
}

static bool wrong_type(const struct node *node, const char *expected, struct error *err)
{
    static const char *const types[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return fail_at(node, err, REASON_BAD_INPUT, "expected %s, but found %s", expected,
                   node->value ? types[json_typeof(node->value)] : "nothing");
}

/* For a node that is not set. */
static bool check_blank(const struct node *node, struct error *err)
{
    return !node->value || !node_root(node)->refuses_blanks ||
           fail_at(node, err, REASON_BAD_INPUT, "the value is blank; give one, or remove the key");
}

bool read_required(const struct node *node, struct error *err)
{
    return node_is_set(node) || fail_at(node, err, REASON_BAD_INPUT, "this field is required");
}

bool read_map(const struct node *node, size_t max, struct error *err)
{
    if (node_is_set(node) && !json_is_object(node->value))
        return wrong_type(node, "an object", err);
    if (json_object_size(node->value) > max)
        return fail_at(node, err, REASON_BAD_INPUT, "more than %zu entries", max);
    return true;
}

static bool suggest(const struct node *node, const char *meant, struct error *err)
{
    return fail_at(node, err, REASON_BAD_INPUT, "unknown field; did you mean \"%s\"?", meant);
}

bool read_misnomer(const struct node *node, const char *meant, struct error *err)
{
    return !node->value || suggest(node, meant, err);
}

bool read_object(const struct node *node, struct names known, struct error *err)
{
    if (!read_map(node, SIZE_MAX, err))
        return false;
    const char *key;
    json_t *member;
    json_object_foreach (node->value, key, member) {
        if (name_index(known.items, known.count, key) >= 0)
            continue;
        const char *nearest = nearest_name(key, known.items, known.count);
        if (nearest)
            return suggest(FIELD(node, key), nearest, err);
        AUTO_BUF struct buf choices = {0};
        text_add_choices(&choices, known.items, known.count);
        return fail_at(FIELD(node, key), err, REASON_BAD_INPUT, "unknown field; expected %s",
                       buf_text(&choices));
    }
    return true;
}

bool read_array(const struct node *node, size_t max, struct error *err)
{
    if (!node_is_set(node))
        return check_blank(node, err);
    if (!json_is_array(node->value))
        return wrong_type(node, "a list", err);
    if (json_array_size(node->value) > max)
        return fail_at(node, err, REASON_BAD_INPUT, "more than %zu entries", max);
    return true;
}

bool read_bool(const struct node *node, bool *out, struct error *err)
{
    if (!node_is_set(node))
        return check_blank(node, err);
    if (json_is_string(node->value)) /* such as "true", or YAML 1.1's yes */
        return fail_at(node, err, REASON_BAD_INPUT,
                       "expected true or false, without quotes, but found \"%.40s\"",
                       json_string_value(node->value));
    if (!json_is_boolean(node->value))
        return wrong_type(node, "true or false", err);
    *out = json_is_true(node->value);
    return true;
}

bool read_bytes(const struct node *node, struct bytes *out, struct error *err)
{
    if (!node_is_set(node))
        return check_blank(node, err);
    if (json_is_number(node->value) || json_is_boolean(node->value))
        return wrong_type(node, "a string in quotes", err);
    if (!json_is_string(node->value))
        return wrong_type(node, "a string", err);
    *out = (struct bytes){json_string_value(node->value), json_string_length(node->value)};
    return true;
}

bool read_text(const struct node *node, const char **out, struct error *err)
{
    struct bytes text = {0};
    if (!read_bytes(node, &text, err))
        return false;
    if (!text.data)
        return true;
    if (text.len > READ_TEXT_MAX)
        return fail_at(node, err, REASON_BAD_INPUT, "longer than %d bytes", READ_TEXT_MAX);
    if (strlen(text.data) != text.len)
        return fail_at(node, err, REASON_BAD_INPUT, "must not contain a NUL character");
    *out = text.data;
    return true;
}

/* In a list or a map, null is a mistake rather than a way to leave something out. */
static bool read_member_text(const struct node *node, const char **out, struct error *err)
{
    return node_is_set(node) ? read_text(node, out, err) : wrong_type(node, "a string", err);
}

bool read_choice(const struct node *node, struct names choices, unsigned *out, struct error *err)
{
    const char *text = NULL;
    if (json_is_boolean(node->value))
        text = json_is_true(node->value) ? "true" : "false";
    else if (!read_text(node, &text, err))
        return false;
    return !text || choice_parse(text, choices, out, err) || fail_in_node(node, err);
}

bool read_quantity(const struct node *node, const struct range *range, int64_t *out,
                   struct error *err)
{
    if (!node_is_set(node))
        return check_blank(node, err);
    if (json_is_integer(node->value)) {
        if (!quantity_check(json_integer_value(node->value), range, err))
            return fail_in_node(node, err);
        *out = json_integer_value(node->value);
        return true;
    }

    char digits[32] = "";
    const char *text = digits;
    if (json_is_real(node->value)) /* 8000.0 is whole, and some writers spell it so */
        (void)snprintf(digits, sizeof digits, "%.16g", json_real_value(node->value));
    else if (!json_is_string(node->value))
        return wrong_type(node, "a number, or a string with a unit", err);
    else if (!read_text(node, &text, err))
        return false;
    return quantity_parse(text, range, AS_FIELD, out, err) || fail_in_node(node, err);
}

bool read_time(const struct node *node, int64_t *unix_time_ms, struct error *err)
{
    const char *text = NULL;
    if (!read_text(node, &text, err))
        return false;
    return !text || timestamp_parse(text, unix_time_ms) ||
           fail_at(node, err, REASON_BAD_INPUT, "expected a time such as 2026-01-31T12:00:00Z");
}

bool read_strings(const struct node *node, struct pool *pool, struct strings *out,
                  struct error *err)
{
    if (!read_array(node, READ_LIST_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_at(node, i);
        const char *text = "";
        if (!read_member_text(&item, &text, err))
            return false;
        strings_add(pool, out, text);
    }
    return true;
}

bool read_pairs(const struct node *node, struct pool *pool, struct pairs *out, struct error *err)
{
    if (!read_map(node, READ_PAIRS_MAX, err))
        return false;
    const char *key;
    json_t *member;
    json_object_foreach (node->value, key, member) {
        const char *text = "";
        if (!read_member_text(FIELD(node, key), &text, err))
            return false;
        pairs_set(pool, out, key, text);
    }
    return true;
}

bool read_content(const struct node *object, const char *key, struct pool *pool, struct bytes *out,
                  struct error *err)
{
    char encoded_key[32];
    (void)snprintf(encoded_key, sizeof encoded_key, "%s_base64", key);
    struct node plain = node_get(object, key);
    struct node encoded = node_get(object, encoded_key);
    if (!node_is_set(&encoded))
        return read_bytes(&plain, out, err);
    if (node_is_set(&plain))
        return fail_at(&encoded, err, REASON_BAD_INPUT, "give this or \"%s\", not both", key);

    struct bytes text = {0};
    AUTO_BUF struct buf decoded = {0};
    if (!read_bytes(&encoded, &text, err))
        return false;
    if (!base64_decode(text, &decoded))
        return fail_at(&encoded, err, REASON_BAD_INPUT, "not valid base64");
    *out = buf_keep(&decoded, pool);
    return true;
}

bool read_envelope(const struct node *doc, const char *kind, struct error *err)
{
    unsigned only_kind;
    if (!read_choice(FIELD(doc, "kind"), (struct names){&kind, 1}, &only_kind, err))
        return false;
    struct node version = node_get(doc, "version");
    static const struct range ours = {UNIT_COUNT, DOC_VERSION, DOC_VERSION};
    if (!read_quantity(&version, &ours, &(int64_t){0}, err))
        return fail_at(&version, err, REASON_BAD_INPUT, "this sbx reads only version %d of a %s",
                       DOC_VERSION, kind);
    return true;
}
