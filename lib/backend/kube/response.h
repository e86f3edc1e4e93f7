/* What the API server answered, and what that means. */
#pragma once

#include "core/json/json.h"

enum {
    HTTP_SWITCHING = 101,
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_TOO_LARGE = 413,
    HTTP_INVALID = 422,
    HTTP_THROTTLED = 429,
    HTTP_SERVER_ERROR = 500,
};

struct kube_response {
    int status;
    struct buf body;
    json_t *doc;            /* the body, if it is a JSON object */
    int64_t retry_after_ms; /* 0: not said */
    int64_t date_unix_ms;   /* 0: not said */
};

void response_free(struct kube_response *response);
#define AUTO_RESPONSE CLEANUP(response_free)

/* If the header line has that name, points `value` at its value. */
bool header_match(const char *line, const char *name, const char **value);
void response_take_header(struct kube_response *response, const char *line);
/* Once the body is whole. */
void response_parse(struct kube_response *response);

bool response_is_success(const struct kube_response *response);
/* The server's own word that the object is missing, which a proxy's 404 is not. */
bool response_is_absence(const struct kube_response *response);
bool response_has_reason(const struct kube_response *response, const char *reason);
bool response_says(const struct kube_response *response, const char *words);

/* Sets the error that the response amounts to. */
void response_explain(const struct kube_response *response, struct error *err);
#define fail_response(response, err) (response_explain(response, err), false)
