#include "backend/kube/request.h"

#include <string.h>

#include "core/base/clock.h"

enum { FAILURES_MAX = 4, RESPONSE_BYTES_MAX = 32 * MIB };

void call_free(struct kube_call *call)
{
    transfer_close(call);
    buf_free(&call->path);
    response_free(&call->response);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static int count_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ((struct kube_transfer *)context)->sends++;
    return CURL_PREREQFUNC_OK;
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct kube_call *call = context;
    AUTO_BUF struct buf line = {0};
    buf_add(&line, data, size * count);
    response_take_header(&call->response, buf_text(&line));
    long status = 0;
    (void)curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    call->response.status = (int)status;
    return size * count;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct kube_call *call = context;
    const struct bytes piece = {data, size * count};
    if (call->take_body && response_is_success(&call->response))
        return call->take_body(call->context, piece, &call->transfer.refusal) ? piece.len : 0;
    buf_add(&call->response.body, piece.data, piece.len);
    if (call->response.body.len <= RESPONSE_BYTES_MAX)
        return piece.len;
    error_set(&call->transfer.refusal, REASON_CLUSTER_UNREACHABLE,
              "an answer larger than the limit of 32Mi");
    return 0;
}

static void set_body(struct kube_transfer *transfer, const struct kube_call *call)
{
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, call->body);
    SET(transfer, CURLOPT_POSTFIELDS, buf_keep(&text, &transfer->pool).data);
    SET(transfer, CURLOPT_CUSTOMREQUEST, call->method);
    strings_add(&transfer->pool, &transfer->headers, "Expect:");
    strings_add(&transfer->pool, &transfer->headers,
                strcmp(call->method, "PATCH") == 0 ? "Content-Type: application/merge-patch+json"
                                                   : "Content-Type: application/json");
}

static bool exchange(struct kube_call *call, struct error *err)
{
    struct kube_transfer *transfer = &call->transfer;
    if (call->method)
        set_body(transfer, call);
    SET(transfer, CURLOPT_PREREQFUNCTION, count_send);
    SET(transfer, CURLOPT_PREREQDATA, transfer);
    SET(transfer, CURLOPT_HEADERFUNCTION, take_header);
    SET(transfer, CURLOPT_HEADERDATA, call);
    SET(transfer, CURLOPT_WRITEFUNCTION, take_body);
    SET(transfer, CURLOPT_WRITEDATA, call);

    bool is_answered = transfer_run(call, err);
    bool is_settled = is_answered && call->response.status < HTTP_SERVER_ERROR;
    call->is_in_doubt |= transfer->sends > (is_settled ? 1 : 0);
    if (transfer->refusal.reason != REASON_NONE)
        *err = transfer->refusal;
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

bool retry_after_failure(struct kube_call *call, struct error *err)
{
    return !call->transfer.is_permanent && ++call->failures < FAILURES_MAX &&
           pause_for_retry(call->wait, backoff_ms(call->failures), err);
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

bool retry_after_response(struct kube_call *call, struct error *err)
{
    const struct kube_response *response = &call->response;
    bool is_server_error = response->status >= HTTP_SERVER_ERROR;
    if (response->status == HTTP_UNAUTHORIZED && !call->refused_serial) {
        call->refused_serial = call->transfer.auth_serial;
        const struct kube_user *user = &call->kube->config.user;
        return user->token_file || user->plugin.argv.count > 0; /* nothing else can be renewed */
    }
    if (response->status == HTTP_THROTTLED || is_transient(response) ||
        (is_server_error && response->retry_after_ms > 0))
        return pause_for_retry(call->wait, response->retry_after_ms + backoff_ms(call->delays++),
                               err);
    return is_server_error && retry_after_failure(call, err);
}

void blame_server(const struct kube *kube, struct error *err)
{
    if (err->reason != REASON_CANCELLED)
        error_prefix(err, "the API server at %s", kube_server(kube));
}

bool call_send(struct kube_call *call, struct error *err)
{
    struct error why;
    bool is_again;
    do {
        if (!transfer_open(call, err))
            return false;
        why.reason = REASON_NONE;
        is_again = exchange(call, &why) ? retry_after_response(call, &why)
                                        : !call->take_body && retry_after_failure(call, &why);
    } while (is_again);
    transfer_close(call);
    if (why.reason == REASON_NONE)
        return true;
    *err = why;
    blame_server(call->kube, err);
    return false;
}

bool call_has_object(const struct kube_call *call, struct error *err)
{
    if (!response_is_success(&call->response))
        return fail_response(&call->response, err);
    return call->response.doc ||
           fail(err, REASON_CLUSTER_UNREACHABLE,
                "%s answered with something other than a JSON object", kube_server(call->kube));
}
