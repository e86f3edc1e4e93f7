#include "core/json/salvage.h"

#include <string.h>

#include "core/json/extent.h"

/* In the order in which they get room. */
static const char *const identity_fields[] = {"execution_id", "tenant_id", "subject", "trace_id",
                                              "labels"};

/* Up to the comma or bracket that ends the member at the start of `text`. */
static size_t member_length(struct bytes text)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.len; i++) {
        const char c = text.data[i];
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if (depth == 0 && is_one_of(c, ",}]"))
            return i;
        else if (is_one_of(c, "{["))
            depth++;
        else if (is_one_of(c, "}]"))
            depth--;
    }
    return text.len;
}

/* What follows the member's value does not matter. Of two with one key, the first stays. */
static void keep_member(json_t *found, struct bytes member)
{
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    const size_t len = MIN(member.len, sizeof(struct salvage));
    const char *colon = memchr(member.data, ':', len);
    if (!colon)
        return;
    const size_t key_len = (size_t)(colon - member.data);
    json_auto_t *key = json_loadb(member.data, key_len, flags, NULL);
    const char *name = json_string_value(key);
    if (!name || name_index(identity_fields, LEN(identity_fields), name) < 0 ||
        json_object_get(found, name))
        return;
    json_t *value = json_loadb(colon + 1, len - key_len - 1, flags, NULL);
    if (value)
        put(found, name, value);
}

void salvage_identity(struct bytes text, struct salvage *out)
{
    json_auto_t *found = json_object();
    for (size_t at = 0; at < text.len && text.data[at] == (at ? ',' : '{');) {
        struct bytes member = {text.data + at + 1, text.len - at - 1};
        member.len = member_length(member);
        keep_member(found, member);
        at += member.len + 1;
    }
    for (size_t i = LEN(identity_fields); i-- > 0;) {
        const size_t len = json_dumpb(found, out->json, sizeof out->json - 1, JSON_COMPACT);
        if (len < sizeof out->json) {
            out->json[len] = '\0';
            return;
        }
        json_object_del(found, identity_fields[i]);
    }
    *out->json = '\0';
}

json_t *salvage_document(struct pool *pool, const struct salvage *salvage)
{
    return doc_keep(pool, json_loads(salvage->json, 0, NULL));
}
