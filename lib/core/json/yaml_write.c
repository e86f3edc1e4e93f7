/* Writes a document as YAML that a person can read. */
#include <ctype.h>

#include "core/base/text.h"
#include "core/json/yaml.h"

/* A JSON value on one line is YAML too. */
static void add_flow_value(struct buf *out, const json_t *value)
{
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, value);
    text_add_escaped(out, (struct bytes){line.data, line.len - 1}, ESCAPE_LINE_BREAKS);
}

static bool holds_only_mappings(const json_t *array)
{
    size_t count = 0;
    while (json_object_size(json_array_get(array, count)) > 0)
        count++;
    return count > 0 && count == json_array_size(array);
}

static void add_mapping(struct buf *out, json_t *object, int indent)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        json_auto_t *quoted_key = json_string(key);
        buf_printf(out, "%*s", indent, "");
        if (is_word(key, "_-./") && isalpha((unsigned char)*key))
            buf_add_text(out, key);
        else
            add_flow_value(out, quoted_key);
        if (json_object_size(value) > 0) {
            buf_add_text(out, ":\n");
            add_mapping(out, value, indent + 2);
        } else if (holds_only_mappings(value)) {
            buf_add_text(out, ":\n");
            for (size_t i = 0; i < json_array_size(value); i++) {
                const size_t dash_at = out->len + (size_t)indent + 2;
                add_mapping(out, json_array_get(value, i), indent + 4);
                out->data[dash_at] = '-';
            }
        } else {
            buf_add_text(out, ": ");
            add_flow_value(out, value);
            buf_add_char(out, '\n');
        }
    }
}

void yaml_add(struct buf *out, json_t *object)
{
    add_mapping(out, object, 0);
}

void yaml_add_documents(struct buf *out, const json_t *objects)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        buf_add_text(out, "---\n");
        yaml_add(out, json_array_get(objects, i));
    }
}
