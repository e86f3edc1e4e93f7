/* Searches a response's body for a credential that the server sends back, as the body is and as it
 * reads once decompressed. It changes nothing, and tells how much may go on to the program. */
#pragma once

#include "core/secret/redact.h"
#include "helper/egress/decompressor.h"

enum { CODINGS_MAX = 2 };

struct codings {
    enum coding items[CODINGS_MAX]; /* in the order in which they were applied */
    size_t count;
};

enum reflection { REFLECTION_NONE, REFLECTION_FOUND, REFLECTION_UNKNOWABLE };

/* The body, or what the layer before it decodes to. Each count is of its own bytes. */
struct search_layer {
    struct redactor redactor;
    int64_t seen;
    bool is_labelled; /* the server says that it is compressed */
    bool is_decoding;
    struct decompressor decompressor;
    int64_t decoded;
    int64_t clean; /* all that these decode to is cleared */
    /* Once the next layer has cleared `awaited`, `next_clean` is clean. 0: nothing is awaited. */
    int64_t awaited;
    int64_t next_clean;
};

struct reflection_search {
    bool is_strict; /* what cannot be decoded is unknowable, rather than searched as it is */
    struct search_layer layers[CODINGS_MAX + 1];
};

/* Beyond `codings`, it looks into whatever proves to be gzip. */
struct reflection_search reflection_search_start(const struct strings *secrets,
                                                 const struct codings *codings, bool is_strict);
void reflection_search_free(struct reflection_search *search);

/* Call neither again after anything but REFLECTION_NONE. The end clears all that was fed. */
MUST_USE enum reflection reflection_search_feed(struct reflection_search *search,
                                                struct bytes data);
MUST_USE enum reflection reflection_search_end(struct reflection_search *search);

/* How many bytes from the body's start give away no part of a credential. */
int64_t reflection_search_cleared(const struct reflection_search *search);
