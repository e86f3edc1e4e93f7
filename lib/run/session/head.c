#include "run/session/head.h"

#include <string.h>

enum { FIELDS_LINE_BYTES = SESSION_HEAD_HASH_AT - SESSION_VERSION_LINE_BYTES };

static bool format_line(const json_t *doc, char *line, size_t len)
{
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    if (text.len > len)
        return false;
    memset(line, ' ', len);
    memcpy(line, text.data, text.len - 1);
    line[len - 1] = '\n';
    return true;
}

struct sha256 session_head_hash(const char text[SESSION_HEAD_BYTES], struct bytes metadata)
{
    struct sha256_stream hash;
    sha256_begin(&hash);
    sha256_add(&hash, (struct bytes){text, SESSION_HEAD_HASH_AT});
    sha256_add(&hash, metadata);
    return sha256_end(&hash);
}

bool session_head_format(const struct session_head *head, struct bytes metadata,
                         char text[SESSION_HEAD_BYTES])
{
    json_auto_t *version = doc_new("session");
    put_integer(version, "version", SESSION_FORM_VERSION);
    json_auto_t *fields = json_object();
    put_integer(fields, "steps", head->steps);
    put_text(fields, "execution_id", head->execution_id);
    put_integer(fields, "time_ms", head->time_ms);
    put_integer(fields, "expires_ms", head->expires_at_ms);
    put_integer(fields, "sealed_ms", head->sealed_at_ms);
    put_integer(fields, "metadata_at", head->metadata_at);
    put_integer(fields, "metadata_bytes", head->metadata_bytes);
    if (!format_line(version, text, SESSION_VERSION_LINE_BYTES) ||
        !format_line(fields, text + SESSION_VERSION_LINE_BYTES, FIELDS_LINE_BYTES))
        return false;
    memcpy(text + SESSION_HEAD_HASH_AT, session_head_hash(text, metadata).hex, SHA256_HEX_LEN);
    text[SESSION_HEAD_BYTES - 1] = '\n';
    return true;
}

bool session_head_parse(struct pool *pool, const char text[SESSION_HEAD_BYTES],
                        struct session_head *out)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    struct error err;
    const struct bytes line = {text + SESSION_VERSION_LINE_BYTES, FIELDS_LINE_BYTES};
    const struct node fields = {.value = doc_keep(pool, doc_parse(line, 1, &err))};
    *out = (struct session_head){0};
    return fields.value && read_quantity(FIELD(&fields, "steps"), &any, &out->steps, &err) &&
           read_text(FIELD(&fields, "execution_id"), &out->execution_id, &err) &&
           read_quantity(FIELD(&fields, "time_ms"), &any, &out->time_ms, &err) &&
           read_quantity(FIELD(&fields, "expires_ms"), &any, &out->expires_at_ms, &err) &&
           read_quantity(FIELD(&fields, "sealed_ms"), &any, &out->sealed_at_ms, &err) &&
           read_quantity(FIELD(&fields, "metadata_at"), &any, &out->metadata_at, &err) &&
           read_quantity(FIELD(&fields, "metadata_bytes"), &any, &out->metadata_bytes, &err);
}
