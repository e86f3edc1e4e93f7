#include "backend/kube/response.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum { RETRY_AFTER_MAX_S = 3600, MESSAGE_SHOWN_MAX = 800 };

void response_free(struct kube_response *response)
{
    buf_free(&response->body);
    json_decref(response->doc);
    *response = (struct kube_response){0};
}

bool header_match(const char *line, const char *name, const char **value)
{
    size_t len = strlen(name);
    if (strncasecmp(line, name, len) != 0 || line[len] != ':')
        return false;
    *value = line + len + 1 + strspn(line + len + 1, " \t");
    return true;
}

void response_take_header(struct kube_response *response, const char *line)
{
    const char *value;
    if (header_match(line, "Retry-After", &value)) {
        long seconds = strtol(value, NULL, 10);
        response->retry_after_ms = 1000 * MAX(MIN(seconds, RETRY_AFTER_MAX_S), 1);
    } else if (header_match(line, "Date", &value)) {
        int64_t seconds = curl_getdate(value, NULL);
        response->date_unix_ms = seconds > 0 && seconds < INT64_MAX / 1000 ? 1000 * seconds : 0;
    }
}

void response_parse(struct kube_response *response)
{
    struct error not_json;
    json_auto_t *doc = doc_parse(buf_bytes(&response->body), 1, &not_json);
    response->doc = json_is_object(doc) ? json_incref(doc) : NULL;
}

bool response_is_success(const struct kube_response *response)
{
    return response->status / 100 == 2;
}

bool response_has_reason(const struct kube_response *response, const char *reason)
{
    return is_same_text(doc_text(response->doc, "reason"), reason);
}

bool response_is_absence(const struct kube_response *response)
{
    return response->status == HTTP_NOT_FOUND && response_has_reason(response, "NotFound");
}

/* A throttled request, or a proxy, answers in plain text. */
static const char *message_of(const struct kube_response *response)
{
    const char *message = doc_text(response->doc, "message");
    return message ? message : buf_text(&response->body);
}

bool response_says(const struct kube_response *response, const char *words)
{
    return strstr(message_of(response), words) != NULL;
}

/* RBAC, quotas and admission all answer 403, and differ only in their words. */
static enum reason reason_of_refusal(const struct kube_response *response)
{
    if (response_says(response, "exceeded quota: ") || response_says(response, " for quota: "))
        return REASON_QUOTA;
    bool is_about_user =
        response_says(response, "User \"") && response_says(response, "\" cannot ");
    return is_about_user || !doc_is(response->doc, "Status") ? REASON_FORBIDDEN : REASON_ADMISSION;
}

static enum reason reason_of(const struct kube_response *response)
{
    switch (response->status) {
    case HTTP_UNAUTHORIZED:
        return REASON_FORBIDDEN;
    case HTTP_FORBIDDEN:
        return reason_of_refusal(response);
    case HTTP_CONFLICT:
        return response_says(response, "resourcequotas") ? REASON_QUOTA : REASON_ADMISSION;
    case HTTP_BAD_REQUEST:
    case HTTP_NOT_FOUND:
    case HTTP_TOO_LARGE:
    case HTTP_INVALID:
        return doc_is(response->doc, "Status") ? REASON_ADMISSION : REASON_CLUSTER_UNREACHABLE;
    default:
        return response_says(response, "webhook \"") ? REASON_ADMISSION
                                                     : REASON_CLUSTER_UNREACHABLE;
    }
}

void response_explain(const struct kube_response *response, struct error *err)
{
    AUTO_BUF struct buf shown = {0};
    text_add_excerpt(&shown, message_of(response), MESSAGE_SHOWN_MAX);
    if (response->status == HTTP_UNAUTHORIZED)
        error_set(err, reason_of(response),
                  "the API server does not accept the credentials; they may have expired");
    else if (doc_is(response->doc, "Status") && shown.len > 0)
        error_set(err, reason_of(response), "%s", buf_text(&shown));
    else
        error_set(err, reason_of(response), "the API server answered HTTP %d%s%s", response->status,
                  shown.len > 0 ? ": " : "", buf_text(&shown));
}
