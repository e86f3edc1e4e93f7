#include "contract/policy/reader.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

static void write_back(const struct node *node, json_t *value)
{
    if (node->key)
        put(node->parent->value, node->key, value);
    else
        json_array_set_new(node->parent->value, node->index, value);
}

struct node get_blank_as(const struct node *object, const char *key, json_t *(*empty)(void))
{
    if (json_is_null(json_object_get(object->value, key)))
        put(object->value, key, empty());
    return node_get(object, key);
}

bool read_entries(const struct reader *reader, const struct node *map, entry_reader *read)
{
    if (!read_map(map, POLICY_ENTRIES_MAX, reader->err))
        return false;
    const char *key;
    json_t *entry;
    json_object_foreach (map->value, key, entry)
        if (!read(reader, FIELD(map, key)))
            return false;
    return true;
}

bool read_amount(const struct reader *reader, const struct node *node, const struct range *range,
                 int64_t *out)
{
    if (!read_quantity(node, range, out, reader->err))
        return false;
    if (json_is_string(node->value))
        write_back(node, json_integer(*out));
    return true;
}

bool read_limits(const struct reader *reader, const struct node *node, struct limits *out)
{
    const char *fields[LIMIT_COUNT];
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        fields[i] = limit_specs[i].field;
    if (!limits_check_names(node, reader->err) || !read_object(node, NAMES(fields), reader->err))
        return false;
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (!read_amount(reader, FIELD(node, fields[i]), &limit_specs[i].range, &out->of[i]))
            return false;
    return true;
}

bool read_host_path(const struct reader *reader, const struct node *node, const char **out)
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
    write_back(node, text_value(bytes_of(*out)));
    return true;
}

static bool read_list_with_paths(const struct reader *reader, const struct node *node,
                                 bool is_command, struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        struct node item = node_at(node, i);
        bool is_path = !is_command || (i == 0 && strchr(out->items[0], '/'));
        if (is_path && !read_host_path(reader, &item, &out->items[i]))
            return false;
    }
    return true;
}

bool read_host_paths(const struct reader *reader, const struct node *node, struct strings *out)
{
    return read_list_with_paths(reader, node, false, out);
}

bool read_command(const struct reader *reader, const struct node *node, struct strings *out)
{
    return read_list_with_paths(reader, node, true, out);
}
