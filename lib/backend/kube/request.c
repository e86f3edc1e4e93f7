#include "backend/kube/request.h"

#include <string.h>

#include "core/base/clock.h"

enum { FAILURES_MAX = 4, RESPONSE_BYTES_MAX = 32 * MIB };

struct attempt {
    struct kube_call *call;
    struct kube_transfer transfer;
    unsigned sends; /* libcurl sends again by itself when a reused connection turns out dead */
    struct error refusal; /* of the body, by us */
};

void call_free(struct kube_call *call)
{
    buf_free(&call->path);
    response_free(&call->response);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static int count_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ((struct attempt *)context)->sends++;
    return CURL_PREREQFUNC_OK;
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct attempt *attempt = context;
    struct kube_response *response = &attempt->call->response;
    AUTO_BUF struct buf line = {0};
    buf_add(&line, data, size * count);
    response_take_header(response, buf_text(&line));
    long status = 0;
    (void)curl_easy_getinfo(attempt->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    response->status = (int)status;
    return size * count;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct attempt *attempt = context;
    struct kube_call *call = attempt->call;
    const struct bytes piece = {data, size * count};
    if (call->take_body && response_is_success(&call->response))
        return call->take_body(call->context, piece, &attempt->refusal) ? piece.len : 0;
    buf_add(&call->response.body, piece.data, piece.len);
    if (call->response.body.len <= RESPONSE_BYTES_MAX)
        return piece.len;
    error_set(&attempt->refusal, REASON_CLUSTER_UNREACHABLE,
              "an answer larger than the limit of 32Mi");
    return 0;
}

static bool set_body(struct kube_transfer *transfer, const struct kube_call *call)
{
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, call->body);
    struct bytes body = buf_keep(&text, &transfer->pool);
    strings_add(&transfer->pool, &transfer->headers, "Expect:");
    strings_add(&transfer->pool, &transfer->headers,
                strcmp(call->method, "PATCH") == 0 ? "Content-Type: application/merge-patch+json"
                                                   : "Content-Type: application/json");
    return SET(transfer, CURLOPT_POSTFIELDS, body.data) &&
           SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len) &&
           SET(transfer, CURLOPT_CUSTOMREQUEST, call->method);
}

static bool exchange(struct attempt *attempt, struct error *err)
{
    struct kube_call *call = attempt->call;
    struct kube_transfer *transfer = &attempt->transfer;
    if ((call->method && !set_body(transfer, call)) ||
        !SET(transfer, CURLOPT_HTTPHEADER, transfer_list(transfer, &transfer->headers)) ||
        !SET(transfer, CURLOPT_PREREQFUNCTION, count_send) ||
        !SET(transfer, CURLOPT_PREREQDATA, attempt) ||
        !SET(transfer, CURLOPT_HEADERFUNCTION, take_header) ||
        !SET(transfer, CURLOPT_HEADERDATA, attempt) ||
        !SET(transfer, CURLOPT_WRITEFUNCTION, take_body) ||
        !SET(transfer, CURLOPT_WRITEDATA, attempt))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "libcurl refused a setting");

    bool is_answered = transfer_run(transfer, call->wait, err);
    bool is_settled = is_answered && call->response.status < HTTP_SERVER_ERROR;
    call->is_in_doubt |= attempt->sends > (is_settled ? 1 : 0);
    if (attempt->refusal.reason != REASON_NONE)
        *err = attempt->refusal;
    if (is_answered)
        response_parse(&call->response);
    return is_answered;
}

/* With no time left for another try, what went wrong says more than that time ran out. */
static bool pause_for_retry(const struct kube_wait *wait, int64_t pause_ms, struct error *err)
{
    struct error why;
    if (steady_ms() + pause_ms >= wait->deadline_ms)
        return false;
    if (wait_pause(wait, pause_ms, &why))
        return true;
    if (why.reason == REASON_CANCELLED)
        *err = why;
    return false;
}

bool retry_after_failure(struct kube_retries *tries, const struct kube_transfer *transfer,
                         const struct kube_wait *wait, struct error *err)
{
    return !transfer->is_permanent && ++tries->failures < FAILURES_MAX &&
           pause_for_retry(wait, backoff_ms(tries->failures), err);
}

/* Under a quota, admission races with the controller that counts, and with other requests. */
static bool is_transient(const struct kube_response *response)
{
    if (response->status == HTTP_CONFLICT)
        return response_has_reason(response, "Conflict") &&
               response_says(response, "resourcequotas");
    return response->status == HTTP_FORBIDDEN &&
           response_says(response, "status unknown for quota");
}

bool retry_after_response(struct kube_retries *tries, const struct kube_transfer *transfer,
                          const struct kube_response *response, const struct kube_wait *wait,
                          struct error *err)
{
    bool is_server_error = response->status >= HTTP_SERVER_ERROR;
    if (response->status == HTTP_UNAUTHORIZED && !tries->refused) {
        tries->refused = transfer->auth_serial;
        const struct kube_user *user = &transfer->kube->config.user;
        return user->token_file || user->plugin.argv.count > 0; /* nothing else can be renewed */
    }
    if (response->status == HTTP_THROTTLED || is_transient(response) ||
        (is_server_error && response->retry_after_ms > 0))
        return pause_for_retry(wait, response->retry_after_ms + backoff_ms(tries->delays++), err);
    return is_server_error && retry_after_failure(tries, transfer, wait, err);
}

void blame_server(const struct kube *kube, struct error *err)
{
    if (err->reason != REASON_CANCELLED)
        error_prefix(err, "the API server at %s", kube_server(kube));
}

bool call_send(struct kube_call *call, struct error *err)
{
    struct kube_retries tries = {0};
    for (;;) {
        struct attempt attempt = {.call = call};
        struct kube_transfer *transfer = &attempt.transfer;
        struct error why = {0};
        response_free(&call->response);
        if (!transfer_open(transfer, call->kube, call->wait, call->path.data, tries.refused, err)) {
            transfer_close(transfer);
            return false;
        }
        bool is_answered = exchange(&attempt, &why);
        bool is_again =
            is_answered
                ? retry_after_response(&tries, transfer, &call->response, call->wait, &why)
                : !call->take_body && retry_after_failure(&tries, transfer, call->wait, &why);
        transfer_close(transfer);
        if (is_again)
            continue;
        if (why.reason == REASON_NONE)
            return true;
        *err = why;
        blame_server(call->kube, err);
        return false;
    }
}

bool call_has_object(const struct kube_call *call, struct error *err)
{
    if (!response_is_success(&call->response))
        return fail_response(&call->response, err);
    return call->response.doc ||
           fail(err, REASON_CLUSTER_UNREACHABLE,
                "%s answered with something other than a JSON object", kube_server(call->kube));
}
