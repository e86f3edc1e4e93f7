#include "core/json/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/base64.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/json/block.h"
#include "core/json/extent.h"
#include "core/json/parse.h"

void doc_init(void)
{
    size_t seed = 0; /* left at 0, jansson finds one by itself, more slowly */
    (void)!getrandom(&seed, sizeof seed, GRND_NONBLOCK);
    json_object_seed(seed);
    json_set_alloc_funcs(must_malloc, free);
}

static void release(void *value)
{
    json_decref(value);
}

json_t *doc_keep(struct pool *pool, json_t *value)
{
    return pool_adopt(pool, value, release);
}

json_t *doc_parse(struct bytes text, int64_t first_line, struct error *err)
{
    json_error_t why;
    json_t *doc = parse_quickly(text);
    if (doc)
        return doc;
    doc = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &why);
    if (!doc)
        error_set(err, REASON_BAD_INPUT, "line %" PRId64 ", column %d: malformed JSON: %s",
                  first_line + MAX(why.line, 1) - 1, MAX(why.column, 1), why.text);
    return doc;
}

bool doc_is_cut_short(struct bytes text)
{
    enum { CUT_CHARACTER_MAX = 3 }; /* jansson stops before a character that is not whole */
    AUTO_BUF struct buf copy = {0};
    buf_add(&copy, text.data, text.len);
    if (*buf_text(&copy) != '{' ||
        scan_document(&(struct extent_scan){0}, copy.data, copy.len) != EXTENT_MORE)
        return false;
    json_error_t why;
    json_auto_t *doc = json_loadb(text.data, text.len, JSON_ALLOW_NUL, &why);
    return !doc && (size_t)why.position + CUT_CHARACTER_MAX >= text.len;
}

json_t *doc_new(const char *kind)
{
    json_t *doc = json_object();
    put_text(doc, "kind", kind);
    put_integer(doc, "version", DOC_VERSION);
    return doc;
}

const char *doc_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool doc_is(const json_t *doc, const char *kind)
{
    return is_same_text(doc_text(doc, "kind"), kind);
}

json_t *text_value(struct bytes text)
{
    AUTO_BUF struct buf repaired = {0};
    if (!utf8_is_valid(text)) {
        text_add_repaired(&repaired, text);
        text = buf_bytes(&repaired);
    }
    return json_stringn_nocheck(text.data ? text.data : "", text.len);
}

json_t *strings_value(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, text_value(bytes_of(list->items[i])));
    return array;
}

void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value ? value : json_null());
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text ? text_value(bytes_of(text)) : NULL);
}

void put_integer(json_t *object, const char *key, int64_t value)
{
    put(object, key, json_integer(value));
}

void put_measure(json_t *object, const char *key, int64_t value)
{
    put(object, key, value < 0 ? NULL : json_integer(value));
}

void put_time(json_t *object, const char *key, int64_t unix_time_ms)
{
    struct timestamp time = timestamp_format(unix_time_ms);
    put_text(object, key, unix_time_ms ? time.text : NULL);
}

void put_strings(json_t *object, const char *key, const struct strings *list)
{
    put(object, key, strings_value(list));
}

void put_pairs(json_t *object, const char *key, const struct pairs *list)
{
    json_t *map = put_object(object, key);
    for (size_t i = 0; i < list->count; i++) {
        json_auto_t *name = text_value(bytes_of(list->items[i].name));
        put_text(map, json_string_value(name), list->items[i].value);
    }
}

void put_base64(json_t *object, const char *key, struct bytes data)
{
    AUTO_BUF struct buf encoded = {0};
    base64_encode(data, &encoded);
    put(object, key, json_stringn_nocheck(buf_text(&encoded), encoded.len));
}

#define IS_RARE_CONTROL(c) \
    (((c) >= 0) & ((c) < ' ') & ((c) != '\n') & ((c) != '\t') & ((c) != '\r'))

static bool is_plain_text(struct bytes data)
{
    size_t controls = 0; /* each takes six bytes in JSON */
    for (size_t at = 0; at < data.len; at++) {
        while (data.len - at > BLOCK_BYTES &&
               block_len_before(IS_RARE_CONTROL(block_at(data.data + at))) == BLOCK_BYTES)
            at += BLOCK_BYTES;
        if (data.data[at] == '\0')
            return false;
        controls += IS_RARE_CONTROL((int8_t)data.data[at]);
    }
    return controls <= 16 + data.len / 16 && utf8_is_valid(data);
}

void put_content(json_t *object, const char *key, struct bytes data)
{
    AUTO_POOL struct pool pool = {0};
    if (is_plain_text(data))
        put(object, key, json_stringn_nocheck(data.data ? data.data : "", data.len));
    else
        put_base64(object, pool_printf(&pool, "%s_base64", key), data);
}

json_t *put_object(json_t *object, const char *key)
{
    json_t *child = json_object();
    put(object, key, child);
    return child;
}

json_t *put_array(json_t *object, const char *key)
{
    json_t *child = json_array();
    put(object, key, child);
    return child;
}

json_t *append_object(json_t *array)
{
    json_t *child = json_object();
    json_array_append_new(array, child);
    return child;
}
