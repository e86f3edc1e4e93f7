#include "backend/kube/upgrade.h"

#include <string.h>

#include "backend/kube/request.h"
#include "core/base/clock.h"

enum { TLS_RECORD_MAX = 16 * 1024, RECEIVE_MAX = 128 * 1024 };

void upgrade_close(struct upgrade *upgrade)
{
    transfer_close(&upgrade->transfer);
    buf_free(&upgrade->output);
    *upgrade = (struct upgrade){0};
}

void upgrade_send(struct upgrade *upgrade)
{
    struct buf *output = &upgrade->output;
    while (upgrade->sent < output->len) {
        size_t count = 0;
        CURLcode code = curl_easy_send(upgrade->transfer.easy, output->data + upgrade->sent,
                                       output->len - upgrade->sent, &count);
        if (code == CURLE_AGAIN)
            return;
        upgrade->sent = code == CURLE_OK ? upgrade->sent + count : output->len;
    }
    if (output->len > 0)
        buf_resize(output, 0);
    upgrade->sent = 0;
}

bool upgrade_receive(struct upgrade *upgrade, struct buf *input)
{
    size_t total = 0;
    while (total < RECEIVE_MAX && !upgrade->has_ended) {
        size_t count = 0;
        CURLcode code = curl_easy_recv(upgrade->transfer.easy, buf_reserve(input, TLS_RECORD_MAX),
                                       TLS_RECORD_MAX, &count);
        buf_resize(input, input->len + count);
        if (code == CURLE_AGAIN)
            break;
        upgrade->has_ended = count == 0;
        upgrade->heard_ms = steady_ms();
        total += count;
    }
    return total > 0 || upgrade->has_ended;
}

static bool connect_only(struct upgrade *upgrade, const struct kube_wait *wait, struct error *err)
{
    struct kube_transfer *transfer = &upgrade->transfer;
    curl_socket_t fd = CURL_SOCKET_BAD;
    if (!SET(transfer, CURLOPT_CONNECT_ONLY, 1L) || !SET(transfer, CURLOPT_FRESH_CONNECT, 1L))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "libcurl refused a setting");
    if (!transfer_run(transfer, wait, err))
        return false;
    (void)curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd);
    upgrade->fd = fd;
    upgrade->heard_ms = steady_ms();
    return fd != CURL_SOCKET_BAD || fail(err, REASON_CLUSTER_UNREACHABLE, "the connection ended");
}

static void add_request(struct upgrade *upgrade, const char *path, const struct websocket_key *key)
{
    const struct kube_transfer *transfer = &upgrade->transfer;
    buf_printf(&upgrade->output, "GET %s%s HTTP/1.1\r\n", transfer->kube->config.cluster.prefix,
               path);
    for (size_t i = 0; i < transfer->headers.count; i++)
        buf_printf(&upgrade->output, "%s\r\n", transfer->headers.items[i]);
    buf_printf(&upgrade->output,
               "Connection: Upgrade\r\n"
               "Upgrade: websocket\r\n"
               "Sec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Key: %s\r\n"
               "Sec-WebSocket-Protocol: " CHANNELS_V5 ", " CHANNELS_V4 "\r\n\r\n",
               key->text);
}

static bool ask_for_upgrade(struct upgrade *upgrade, const struct kube_wait *wait, const char *path,
                            struct buf *input, struct upgrade_reply *out, struct error *err)
{
    const struct kube *kube = upgrade->transfer.kube;
    struct websocket_key key;
    if (!websocket_key_make(&key, err))
        return false;
    add_request(upgrade, path, &key);
    while (wait_may_continue(wait, err)) {
        upgrade_send(upgrade);
        if (upgrade_receive(upgrade, input)) {
            enum progress progress =
                websocket_take_upgrade(input, upgrade->has_ended, &key, out, err);
            if (progress != PROGRESS_NEEDS_MORE)
                return progress == PROGRESS_DONE;
        } else if (steady_ms() >= upgrade->heard_ms + kube->silence_ms) {
            return fail_silent(kube, err);
        } else {
            struct pollfd socket = {upgrade->fd,
                                    upgrade->output.len > 0 ? POLLIN | POLLOUT : POLLIN, 0};
            wait_poll(wait, &socket, 1, upgrade->heard_ms + kube->silence_ms);
        }
    }
    return false;
}

static bool agree_on_protocol(struct upgrade *upgrade, const char *protocol, struct error *err)
{
    upgrade->can_end_stdin = strcmp(protocol, CHANNELS_V5) == 0;
    return upgrade->can_end_stdin || strcmp(protocol, CHANNELS_V4) == 0 ||
           fail(err, REASON_CLUSTER_UNREACHABLE,
                "the API server speaks neither " CHANNELS_V5 " nor " CHANNELS_V4);
}

static void reply_free(struct upgrade_reply *reply)
{
    response_free(&reply->response);
}

/* Another try follows only where the command is sure not to have started. */
bool upgrade_open(struct upgrade *upgrade, struct kube *kube, const struct kube_wait *wait,
                  const char *path, struct buf *input, struct kube_exec_outcome *outcome)
{
    struct kube_transfer *transfer = &upgrade->transfer;
    struct error *err = &outcome->error;
    struct kube_retries tries = {0};
    for (;; upgrade_close(upgrade), buf_free(input)) {
        outcome->end = KUBE_EXEC_REFUSED;
        if (!transfer_open(transfer, kube, wait, path, tries.refused, err))
            return false;
        if (!connect_only(upgrade, wait, err)) {
            blame_server(kube, err);
            if (retry_after_failure(&tries, transfer, wait, err))
                continue;
            return false;
        }

        CLEANUP(reply_free) struct upgrade_reply reply = {0};
        outcome->end = KUBE_EXEC_BROKEN;
        if (!ask_for_upgrade(upgrade, wait, path, input, &reply, err)) {
            blame_server(kube, err);
            return false;
        }
        if (reply.response.status == HTTP_SWITCHING)
            return agree_on_protocol(upgrade, reply.protocol, err);
        exec_explain_refusal(&reply.response, outcome);
        if (outcome->end != KUBE_EXEC_REFUSED ||
            !retry_after_response(&tries, transfer, &reply.response, wait, err))
            return false;
    }
}
