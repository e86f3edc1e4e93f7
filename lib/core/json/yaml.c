#include "core/json/yaml.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "core/base/text.h"
#include "core/json/node.h"

/* Built from events: libyaml's own loader bounds neither depth nor aliases, and allows cycles
 * and duplicate keys. */
struct loader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct bytes text;
    json_t *anchors;
    size_t values;
    size_t bytes;
    struct error *err;
};

static bool refuse(struct loader *loader, const char *why, const char *what)
{
    return fail(loader->err, REASON_BAD_INPUT, "line %zu: %s%.80s",
                loader->event.start_mark.line + 1, why, what);
}

static bool next_event(struct loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(&loader->parser, &loader->event))
        return true;
    size_t line = parser->problem_mark.line;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) { /* which knows only the offset */
        for (size_t at = 0; at < MIN(parser->problem_offset, loader->text.len); at++)
            line += loader->text.data[at] == '\n';
        if (!is_utf8_text(loader->text))
            problem = NOT_UTF8_TEXT;
    }
    return fail(loader->err, REASON_BAD_INPUT, "line %zu, column %zu: malformed YAML: %s%s%s",
                line + 1, parser->problem_mark.column + 1, problem, parser->context ? " " : "",
                parser->context ? parser->context : "");
}

static bool spend(struct loader *loader, size_t depth, size_t bytes)
{
    loader->bytes += bytes;
    if (depth > DOC_DEPTH_MAX)
        return refuse(loader, "nested deeper than the limit of 32", "");
    if (++loader->values > YAML_VALUES_MAX || loader->bytes > YAML_BYTES_MAX)
        return refuse(loader, "larger than the limit of 200000 values or 16Mi, aliases included",
                      "");
    return true;
}

static bool spend_on_alias(struct loader *loader, json_t *value, size_t depth)
{
    if (!spend(loader, depth, json_string_length(value)))
        return false;
    const char *key;
    json_t *child;
    json_object_foreach (value, key, child)
        if (!spend(loader, depth, strlen(key)) || !spend_on_alias(loader, child, depth + 1))
            return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!spend_on_alias(loader, json_array_get(value, i), depth + 1))
            return false;
    return true;
}

static json_t *typed_scalar(const char *text)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    static const char *const booleans[] = {"true", "false", "True", "False", "TRUE", "FALSE"};
    if (name_index(nulls, LEN(nulls), text) >= 0)
        return json_null();
    int boolean = name_index(booleans, LEN(booleans), text);
    if (boolean >= 0)
        return json_boolean(boolean % 2 == 0);
    const char *digits = text + (*text == '-');
    size_t count = strspn(digits, "0123456789");
    if (count > 0 && count < 16 && !digits[count] && (count == 1 || *digits != '0'))
        return json_integer(strtoll(text, NULL, 10));
    return NULL;
}

static json_t *load_scalar(const yaml_event_t *event)
{
    struct bytes text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    json_t *typed = event->data.scalar.plain_implicit ? typed_scalar(text.data) : NULL;
    return typed ? typed : text_value(text);
}

static json_t *load_value(struct loader *loader, json_t *place, size_t depth);

/* The place of a member or element that starts here, or NULL if places are not wanted. */
static json_t *note_place(const struct loader *loader, json_t *parent, const char *step)
{
    json_t *place = parent ? put_object(parent, step) : NULL;
    if (place)
        put_integer(place, NODE_LINE_KEY, (int64_t)loader->event.start_mark.line + 1);
    return place;
}

static json_t *load_sequence(struct loader *loader, json_t *place, size_t depth)
{
    json_auto_t *array = json_array();
    while (next_event(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(array);
        json_t *element = note_place(loader, place, node_index_key(json_array_size(array)).text);
        if (json_array_append_new(array, load_value(loader, element, depth + 1)) < 0)
            break;
    }
    return NULL;
}

static bool load_member(struct loader *loader, json_t *object, json_t *place, size_t depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type != YAML_SCALAR_EVENT ||
        memchr(event->data.scalar.value, '\0', event->data.scalar.length))
        return refuse(loader, "a key must be plain text", "");
    AUTO_POOL struct pool pool = {0};
    const char *key = pool_strdup(&pool, (const char *)event->data.scalar.value);
    if (json_object_get(object, key))
        return refuse(loader, "duplicate key: ", key);
    json_t *member = note_place(loader, place, key);
    return spend(loader, depth, event->data.scalar.length) && next_event(loader) &&
           json_object_set_new_nocheck(object, key, load_value(loader, member, depth + 1)) == 0;
}

/* "<<: *other" adds the members that the mapping does not have itself. */
static bool apply_merge_key(struct loader *loader, json_t *object)
{
    json_auto_t *merged = json_incref(json_object_get(object, "<<"));
    if (!merged)
        return true;
    json_object_del(object, "<<");
    size_t count = json_is_array(merged) ? json_array_size(merged) : 1;
    for (size_t i = 0; i < count; i++)
        if (json_object_update_missing(object, json_is_array(merged) ? json_array_get(merged, i)
                                                                     : merged) < 0)
            return refuse(loader, "\"<<\" takes a mapping, or a list of mappings", "");
    return true;
}

static json_t *load_mapping(struct loader *loader, json_t *place, size_t depth)
{
    json_auto_t *object = json_object();
    while (next_event(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            return apply_merge_key(loader, object) ? json_incref(object) : NULL;
        if (!load_member(loader, object, place, depth))
            break;
    }
    return NULL;
}

static json_t *load_alias(struct loader *loader, size_t depth)
{
    const char *name = (const char *)loader->event.data.alias.anchor;
    json_t *value = json_object_get(loader->anchors, name);
    bool ok = value ? spend_on_alias(loader, value, depth)
                    : refuse(loader, "no complete value before this line has the anchor &", name);
    return ok ? json_deep_copy(value) : NULL;
}

static json_t *load_value(struct loader *loader, json_t *place, size_t depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, depth);

    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_sequence = event->type == YAML_SEQUENCE_START_EVENT;
    const char *anchor = (const char *)(is_scalar     ? event->data.scalar.anchor
                                        : is_sequence ? event->data.sequence_start.anchor
                                                      : event->data.mapping_start.anchor);
    const char *tag = (const char *)(is_scalar     ? event->data.scalar.tag
                                     : is_sequence ? event->data.sequence_start.tag
                                                   : event->data.mapping_start.tag);
    bool ok = !tag || strcmp(tag, YAML_STR_TAG) == 0 || refuse(loader, "unsupported tag ", tag);
    if (!ok || !spend(loader, depth, is_scalar ? event->data.scalar.length : 0))
        return NULL;

    AUTO_POOL struct pool pool = {0};
    anchor = pool_strdup(&pool, anchor);
    json_t *value = is_scalar     ? load_scalar(event)
                    : is_sequence ? load_sequence(loader, place, depth)
                                  : load_mapping(loader, place, depth);
    if (value && anchor) /* only now, so that a value cannot contain itself */
        put(loader->anchors, anchor, json_incref(value));
    return value;
}

static json_t *load_stream(struct loader *loader, json_t *lines)
{
    json_auto_t *doc = NULL;
    while (next_event(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return doc ? json_incref(doc) : json_null();
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (doc) {
            refuse(loader, "a second document; expected only one", "");
            break;
        }
        doc = next_event(loader) ? load_value(loader, lines, 1) : NULL;
        if (!doc)
            break;
    }
    return NULL;
}

/* No tag that they could name is taken, and libyaml compares each of them with all the others. */
static bool declares_tags(struct bytes text)
{
    /* At the start of a line, in UTF-8 and in UTF-16 of either byte order. */
    static const struct bytes directives[] = {
        {"\n%TAG", 5}, {"\r%TAG", 5}, {"\n\0%\0T\0A\0G", 9}, {"\r\0%\0T\0A\0G", 9}};
    for (size_t i = 0; i < LEN(directives); i++)
        if (memmem(text.data, text.len, directives[i].data, directives[i].len))
            return true;
    return false;
}

json_t *yaml_parse(struct bytes text, json_t *lines, struct error *err)
{
    if (declares_tags(text)) {
        error_set(err, REASON_BAD_INPUT, "%%TAG directives are not supported");
        return NULL;
    }
    json_auto_t *anchors = json_object();
    struct loader loader = {.text = text, .anchors = anchors, .err = err};
    if (!yaml_parser_initialize(&loader.parser))
        out_of_memory();
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text.data, text.len);
    json_t *doc = load_stream(&loader, lines);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return doc;
}
