#include "contract/policy/fields.h"

#include <limits.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

enum { ENTRIES_MAX = 10000 };

void node_replace(const struct node *node, json_t *value)
{
    if (node->key)
        put(node->parent->value, node->key, value);
    else
        json_array_set_new(node->parent->value, node->index, value);
}

bool expect_text(bool is_valid, const char *what, const char *text, struct error *err)
{
    return is_valid || fail(err, REASON_BAD_INPUT, "expected %s, but found \"%.80s\"", what, text);
}

bool read_host_path(const struct doc_reader *reader, const struct node *node, const char **out)
{
    const char *path = NULL;
    if (!read_text(node, &path, reader->err))
        return false;
    if (!path)
        return true;
    if (!*path)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "a path cannot be empty");

    const char *base = *path == '/' ? "" : reader->dir;
    if (starts_with(path, "~/")) {
        base = path_from_env("HOME");
        if (!base)
            return fail_at(node, reader->err, REASON_BAD_INPUT, "\"~\" needs HOME to be set");
        path += 2;
    }
    while (starts_with(path, "./"))
        path += 2;
    *out = path_join(reader->pool, base, path);
    if (strlen(*out) >= PATH_MAX)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "the path is too long");
    node_replace(node, text_value(bytes_of(*out)));
    return true;
}

static bool check_text(const struct doc_field *field, const char *text, struct error *err)
{
    unsigned choice = 0;
    if (field->choices.count > 0 && !choice_parse(text, field->choices, &choice, err))
        return false;
    if (field->chosen)
        field->chosen[choice] = true;
    return !field->check || field->check(text, err);
}

static bool read_list(const struct doc_reader *reader, const struct node *node,
                      const struct doc_field *field)
{
    struct strings unkept = {0};
    struct strings *list = field->list ?: field->paths ?: field->command ?: &unkept;
    if (!read_strings(node, reader->pool, list, reader->err))
        return false;
    if (field->if_empty && node->value && (list->count == 0 || !*list->items[0]))
        return fail_at(node, reader->err, REASON_BAD_INPUT, "%s", field->if_empty);
    for (size_t i = 0; i < list->count; i++) {
        const struct node item = node_at(node, i);
        const bool is_program = field->command && i == 0 && strchr(list->items[0], '/');
        if ((field->paths || is_program) && !read_host_path(reader, &item, &list->items[i]))
            return false;
        if (!check_text(field, list->items[i], reader->err))
            return fail_in_node(field->blames_entry ? &item : node, reader->err);
    }
    return true;
}

static bool read_amount(const struct doc_reader *reader, const struct node *node,
                        const struct doc_field *field)
{
    if (!read_quantity(node, &field->range, field->quantity, reader->err))
        return false;
    if (reader->policy && json_is_string(node->value))
        node_replace(node, json_integer(*field->quantity));
    return true;
}

struct doc_fields limit_fields(struct limits *limits, struct doc_field rows[LIMIT_COUNT])
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        rows[i] = (struct doc_field){limit_specs[i].field, .quantity = &limits->of[i],
                                     .range = limit_specs[i].range};
    return (struct doc_fields){rows, LIMIT_COUNT};
}

static bool read_limits(const struct doc_reader *reader, const struct node *node,
                        struct limits *out)
{
    struct doc_field rows[LIMIT_COUNT];
    return !node->value || (limits_check_names(node, reader->err) &&
                            read_fields(reader, node, limit_fields(out, rows)));
}

static bool read_entries(const struct doc_reader *reader, const struct node *map, node_reader *read)
{
    if (!read_map(map, ENTRIES_MAX, reader->err))
        return false;
    const char *key;
    json_t *entry;
    json_object_foreach (map->value, key, entry)
        if (!read(reader, FIELD(map, key)))
            return false;
    return true;
}

static bool read_value(const struct doc_reader *reader, const struct node *node,
                       const struct doc_field *field)
{
    struct error *err = reader->err;
    if (field->flag)
        return read_bool(node, field->flag, err);
    if (field->text)
        return read_text(node, field->text, err) &&
               (!node_is_set(node) || check_text(field, *field->text, err) ||
                fail_in_node(node, err));
    if (field->path)
        return read_host_path(reader, node, field->path);
    if (field->list || field->paths || field->command || field->chosen)
        return read_list(reader, node, field);
    if (field->pairs)
        return read_pairs(node, reader->pool, field->pairs, err);
    if (field->quantity)
        return read_amount(reader, node, field);
    if (field->time_ms)
        return read_time(node, field->time_ms, err);
    if (field->choice)
        return read_choice(node, field->choices, field->choice, err);
    if (field->limits)
        return read_limits(reader, node, field->limits);
    if (field->members.count > 0)
        return !node_is_set(node) || read_fields(reader, node, field->members);
    if (field->read_entry)
        return read_entries(reader, node, field->read_entry);
    return !field->read || field->read(reader, node);
}

bool read_field(const struct doc_reader *reader, const struct node *object,
                const struct doc_field *field)
{
    if (field->is_listed && json_is_null(json_object_get(object->value, field->name)))
        put_array(object->value, field->name);
    const struct node node = node_get(object, field->name);
    if (field->is_listed)
        *field->is_listed = node.value != NULL;
    return (!field->is_required || read_required(&node, reader->err)) &&
           read_value(reader, &node, field);
}

static bool read_rows(const struct doc_reader *reader, const struct node *object,
                      struct doc_fields fields)
{
    for (size_t i = 0; i < fields.count; i++) {
        const struct doc_field *field = &fields.items[i];
        if (field->name ? !read_field(reader, object, field)
                        : !read_rows(reader, object, field->members))
            return false;
    }
    return true;
}

static void add_names(struct pool *pool, struct doc_fields fields, struct strings *names)
{
    for (const struct doc_field *field = fields.items; field < fields.items + fields.count;
         field++) {
        if (field->name)
            strings_add(pool, names, field->name);
        else if (field->members.count > 0)
            add_names(pool, field->members, names);
        for (size_t i = 0; i < field->others.count; i++)
            strings_add(pool, names, field->others.items[i]);
    }
}

bool read_fields(const struct doc_reader *reader, const struct node *object,
                 struct doc_fields fields)
{
    AUTO_POOL struct pool pool = {0};
    struct strings names = {0};
    add_names(&pool, fields, &names);
    return read_object(object, (struct names){names.items, names.count}, reader->err) &&
           read_rows(reader, object, fields);
}
