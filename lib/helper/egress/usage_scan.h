/* Finds the `usage` that a model's API reports, in JSON or in server-sent events, as they pass.
 * Nothing is kept but the place in the document, so text and tool calls that the model wrote, which
 * lie in strings or deeper down, are never taken for it. */
#pragma once

#include "core/base/buf.h"

enum usage_key {
    KEY_NONE, /* a key is due, or this is an array */
    KEY_OTHER,
    KEY_LABEL, /* its value is no text of the model's */
    KEY_WRAPPER,
    KEY_USAGE,
    KEY_TOTAL, /* from here on, the counts */
    KEY_PROMPT,
    KEY_COMPLETION,
    KEY_INPUT,
    KEY_CACHE_WRITE,
    KEY_CACHE_READ,
    KEY_OUTPUT,
    KEY_END,
};

enum { USAGE_DEPTH_MAX = 3, USAGE_KEY_LEN_MAX = 31 };

struct json_place {
    int64_t depth;
    enum usage_key path[USAGE_DEPTH_MAX]; /* the key under which each open value stands */
    enum usage_key key;
    bool is_in_string;
    bool is_escaped;
    char string[USAGE_KEY_LEN_MAX + 1]; /* the start of the last one */
    int64_t string_len;
    int64_t number;
    bool has_usage;
};

/* Set `has_events`, and leave the rest zero. */
struct usage_scan {
    bool has_events;
    size_t column;    /* in a line of an event, as far as the end of "data:" */
    bool is_skipping; /* the line is no data */
    bool follows_cr;
    struct json_place place;

    int64_t counts[KEY_END]; /* the highest of each, since a stream repeats them as they grow */
    int64_t text_len;        /* of the strings since the last document that had a usage */
};

void usage_scan_feed(struct usage_scan *scan, struct bytes data);
/* 0: none was reported. */
int64_t usage_scan_tokens(const struct usage_scan *scan);
