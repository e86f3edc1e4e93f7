/* A document on one line. jansson's own writer takes a string a character at a time. */
#include "core/json/output.h"

static void add_value(struct output *out, const json_t *value);

static void add_object(struct output *out, json_t *object)
{
    const char *separator = "";
    const char *key;
    json_t *member;
    buf_add_char(out->text, '{');
    json_object_foreach (object, key, member) {
        buf_add_text(out->text, separator);
        output_add_string(out, bytes_of(key), ESCAPE_FOR_DISPLAY);
        buf_add_char(out->text, ':');
        add_value(out, member);
        separator = ",";
    }
    buf_add_char(out->text, '}');
}

static void add_array(struct output *out, const json_t *array)
{
    buf_add_char(out->text, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buf_add_char(out->text, ',');
        add_value(out, json_array_get(array, i));
    }
    buf_add_char(out->text, ']');
}

static void add_scalar(struct output *out, const json_t *value)
{
    enum { SCALAR_BYTES_MAX = 64 };
    char *to = buf_reserve(out->text, SCALAR_BYTES_MAX);
    buf_resize(out->text,
               out->text->len + json_dumpb(value, to, SCALAR_BYTES_MAX, JSON_ENCODE_ANY));
}

static void add_value(struct output *out, const json_t *value)
{
    if (json_is_object(value))
        add_object(out, (json_t *)value); /* jansson's iterators take no const */
    else if (json_is_array(value))
        add_array(out, value);
    else if (json_is_string(value))
        output_add_string(out, (struct bytes){json_string_value(value), json_string_length(value)},
                          ESCAPE_FOR_DISPLAY);
    else
        add_scalar(out, value);
}

void doc_add_line(struct buf *out, const json_t *doc)
{
    add_value(&(struct output){out}, doc);
    buf_add_char(out, '\n');
}

bool doc_write_line(const struct doc_sink *sink, const json_t *doc)
{
    AUTO_BUF struct buf text = {0};
    struct output out = {&text, sink};
    add_value(&out, doc);
    buf_add_char(&text, '\n');
    return output_flush(&out);
}

static bool call_print(void *context, struct bytes piece)
{
    bool (*const *print)(struct bytes) = context;
    return (*print)(piece);
}

bool doc_print_line(bool (*print)(struct bytes piece), const json_t *doc)
{
    return doc_write_line(&(struct doc_sink){call_print, (void *)&print}, doc);
}
