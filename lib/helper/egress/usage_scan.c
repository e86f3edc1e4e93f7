#include "helper/egress/usage_scan.h"

#include <ctype.h>
#include <string.h>

#define COUNT_MAX INT64_C(1000000000)
#define DATA_FIELD "data:"

static enum usage_key key_named(const struct json_place *place)
{
    static const struct {
        const char *name;
        enum usage_key key;
    } keys[] = {
        {"usage", KEY_USAGE},
        {"message", KEY_WRAPPER},  /* Anthropic's message_start */
        {"response", KEY_WRAPPER}, /* OpenAI's response.completed and response.done */
        {"total_tokens", KEY_TOTAL},
        {"prompt_tokens", KEY_PROMPT},
        {"completion_tokens", KEY_COMPLETION},
        {"input_tokens", KEY_INPUT},
        {"cache_creation_input_tokens", KEY_CACHE_WRITE},
        {"cache_read_input_tokens", KEY_CACHE_READ},
        {"output_tokens", KEY_OUTPUT},
        {"id", KEY_LABEL},
        {"item_id", KEY_LABEL},
        {"event_id", KEY_LABEL},
        {"response_id", KEY_LABEL},
        {"type", KEY_LABEL},
        {"object", KEY_LABEL},
        {"model", KEY_LABEL},
        {"service_tier", KEY_LABEL},
        {"system_fingerprint", KEY_LABEL},
        {"obfuscation", KEY_LABEL},
    };
    for (size_t i = 0; place->string_len <= USAGE_KEY_LEN_MAX && i < LEN(keys); i++)
        if (strcmp(place->string, keys[i].name) == 0)
            /* Deeper down, the model may have chosen the key. */
            return keys[i].key == KEY_LABEL && place->depth > 2 ? KEY_OTHER : keys[i].key;
    return KEY_OTHER;
}

static bool is_in_usage(const struct json_place *place)
{
    const enum usage_key *path = place->path;
    return (place->depth == 2 && path[1] == KEY_USAGE) ||
           (place->depth == 3 && path[1] == KEY_WRAPPER && path[2] == KEY_USAGE);
}

static void end_document(struct usage_scan *scan)
{
    if (scan->place.has_usage)
        scan->text_len = 0;
    scan->place = (struct json_place){0};
}

static void take_in_string(struct usage_scan *scan, char c)
{
    struct json_place *place = &scan->place;
    if (c == '"' && !place->is_escaped) {
        place->is_in_string = false;
        return;
    }
    place->is_escaped = c == '\\' && !place->is_escaped;
    if (place->string_len < USAGE_KEY_LEN_MAX) {
        place->string[place->string_len] = c;
        place->string[place->string_len + 1] = '\0';
    }
    if (place->key != KEY_LABEL) {
        place->string_len++;
        scan->text_len++;
    }
}

static void take_digit(struct usage_scan *scan, int digit)
{
    struct json_place *place = &scan->place;
    if (place->key < KEY_TOTAL || !is_in_usage(place))
        return;
    place->number = MIN(place->number * 10 + digit, COUNT_MAX);
    place->has_usage |= place->number > 0;
    scan->counts[place->key] = MAX(scan->counts[place->key], place->number);
}

static void take_json(struct usage_scan *scan, char c)
{
    struct json_place *place = &scan->place;
    if (place->is_in_string) {
        take_in_string(scan, c);
    } else if (c == '"') {
        place->is_in_string = true;
        place->string_len = 0;
        *place->string = '\0';
    } else if (place->depth == 0 && c != '{' &&
               c != '[') { /* an event or a message in plain text */
        scan->text_len += !isspace((uint8_t)c);
    } else if (c == ':') {
        place->key = key_named(place);
        scan->text_len -= place->string_len;
        place->string_len = place->number = 0;
    } else if (c == '{' || c == '[') {
        if (place->depth < USAGE_DEPTH_MAX)
            place->path[place->depth] = place->key;
        place->depth++;
        place->key = KEY_NONE;
    } else if (c == '}' || c == ']') {
        place->key = KEY_NONE;
        if (--place->depth <= 0)
            end_document(scan);
    } else if (isdigit((uint8_t)c)) {
        take_digit(scan, c - '0');
    } else if (!isspace((uint8_t)c)) { /* a comma; or a sign or a fraction, which no count has */
        place->key = KEY_NONE;
    }
}

/* The data lines of one event are one document. */
static void take_event_text(struct usage_scan *scan, char c)
{
    const bool ends_crlf = c == '\n' && scan->follows_cr;
    scan->follows_cr = c == '\r';
    if (ends_crlf)
        return;
    if (c == '\n' || c == '\r') {
        if (scan->column == 0)
            end_document(scan);
        scan->column = 0;
        scan->is_skipping = false;
    } else if (scan->column < strlen(DATA_FIELD)) {
        scan->is_skipping |= c != DATA_FIELD[scan->column++];
    } else if (!scan->is_skipping) {
        take_json(scan, c);
    }
}

void usage_scan_feed(struct usage_scan *scan, struct bytes data)
{
    for (size_t i = 0; i < data.len; i++)
        if (scan->has_events)
            take_event_text(scan, data.data[i]);
        else
            take_json(scan, data.data[i]);
}

/* A gateway may give the same tokens under the names of both styles. */
int64_t usage_scan_tokens(const struct usage_scan *scan)
{
    const int64_t *of = scan->counts;
    const int64_t parts =
        MAX(of[KEY_PROMPT] + of[KEY_COMPLETION],
            of[KEY_INPUT] + of[KEY_CACHE_WRITE] + of[KEY_CACHE_READ] + of[KEY_OUTPUT]);
    return MAX(of[KEY_TOTAL], parts);
}
