/* Private to this directory: as much of a URL as its known start settles. */
#pragma once

#include "contract/lint/checker.h"

enum url_kind {
    URL_UNKNOWN,   /* too little of it is known, or it is relative to something else */
    URL_LOCAL,     /* file:, data: and their kin */
    URL_AMBIGUOUS, /* clients disagree on its host */
    URL_HTTP,
    URL_OTHER, /* another protocol */
};

enum { PORT_UNKNOWN = 0, PORT_INVALID = -1, PORT_HTTP = 80, PORT_HTTPS = 443 };

struct endpoint {
    const char *host; /* in lower case, without brackets or a final dot; an address in one form */
    bool is_complete; /* if not, `host` may go on, or turn out to be a user's name */
    bool has_colon;   /* a port follows the host, even if it is not known */
    int port;
};

struct url {
    enum url_kind kind;
    struct endpoint endpoint;
    const char *path; /* with dot segments resolved, and without the query */
    bool is_path_whole;
};

struct url url_parse(struct pool *pool, struct known_text text);
/* A host, host:port, or an IPv6 address with or without its brackets. */
struct endpoint endpoint_parse(struct pool *pool, struct known_text text);

bool host_is_loopback(const char *host);
