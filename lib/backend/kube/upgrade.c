#include "backend/kube/upgrade.h"

#include <string.h>

#include "backend/kube/request.h"
#include "core/base/clock.h"

enum { TLS_RECORD_MAX = 16 * 1024, RECEIVE_MAX = 128 * 1024 };

void tunnel_close(struct tunnel *tunnel)
{
    transfer_close(&tunnel->transfer);
    buf_free(&tunnel->output);
    *tunnel = (struct tunnel){0};
}

void tunnel_send(struct tunnel *tunnel)
{
    struct buf *output = &tunnel->output;
    while (tunnel->sent < output->len) {
        size_t count = 0;
        CURLcode code = curl_easy_send(tunnel->transfer.easy, output->data + tunnel->sent,
                                       output->len - tunnel->sent, &count);
        if (code == CURLE_AGAIN)
            return;
        tunnel->sent = code == CURLE_OK ? tunnel->sent + count : output->len;
    }
    if (output->len > 0)
        buf_resize(output, 0);
    tunnel->sent = 0;
}

bool tunnel_receive(struct tunnel *tunnel, struct buf *input)
{
    size_t total = 0;
    while (total < RECEIVE_MAX && !tunnel->has_ended) {
        size_t count = 0;
        CURLcode code = curl_easy_recv(tunnel->transfer.easy, buf_reserve(input, TLS_RECORD_MAX),
                                       TLS_RECORD_MAX, &count);
        buf_resize(input, input->len + count);
        if (code == CURLE_AGAIN)
            break;
        tunnel->has_ended = count == 0;
        tunnel->heard_ms = steady_ms();
        total += count;
    }
    return total > 0 || tunnel->has_ended;
}

static bool connect_only(struct tunnel *tunnel, const struct patience *patience, struct error *err)
{
    struct transfer *transfer = &tunnel->transfer;
    curl_socket_t fd = CURL_SOCKET_BAD;
    if (!SET(transfer, CURLOPT_CONNECT_ONLY, 1L) || !SET(transfer, CURLOPT_FRESH_CONNECT, 1L))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "libcurl refused a setting");
    if (!transfer_run(transfer, patience, err))
        return false;
    (void)curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd);
    tunnel->fd = fd;
    tunnel->heard_ms = steady_ms();
    return fd != CURL_SOCKET_BAD || fail(err, REASON_CLUSTER_UNREACHABLE, "the connection ended");
}

static void add_request(struct tunnel *tunnel, const char *path, const struct websocket_key *key)
{
    const struct transfer *transfer = &tunnel->transfer;
    buf_printf(&tunnel->output, "GET %s%s HTTP/1.1\r\n", transfer->kube->config.cluster.prefix,
               path);
    for (size_t i = 0; i < transfer->headers.count; i++)
        buf_printf(&tunnel->output, "%s\r\n", transfer->headers.items[i]);
    buf_printf(&tunnel->output,
               "Connection: Upgrade\r\n"
               "Upgrade: websocket\r\n"
               "Sec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Key: %s\r\n"
               "Sec-WebSocket-Protocol: " CHANNELS_V5 ", " CHANNELS_V4 "\r\n\r\n",
               key->text);
}

static bool ask_for_upgrade(struct tunnel *tunnel, const struct patience *patience,
                            const char *path, struct buf *input, struct upgrade *out,
                            struct error *err)
{
    const struct kube *kube = tunnel->transfer.kube;
    struct websocket_key key;
    if (!websocket_key_make(&key, err))
        return false;
    add_request(tunnel, path, &key);
    while (patience_lasts(patience, err)) {
        tunnel_send(tunnel);
        if (tunnel_receive(tunnel, input)) {
            enum progress progress =
                websocket_take_upgrade(input, tunnel->has_ended, &key, out, err);
            if (progress != PROGRESS_NEEDS_MORE)
                return progress == PROGRESS_DONE;
        } else if (steady_ms() >= tunnel->heard_ms + kube->silence_ms) {
            return fail_silent(kube, err);
        } else {
            struct pollfd socket = {tunnel->fd, tunnel->output.len > 0 ? POLLIN | POLLOUT : POLLIN,
                                    0};
            patience_poll(patience, &socket, 1, tunnel->heard_ms + kube->silence_ms);
        }
    }
    return false;
}

static bool agree_on_protocol(struct tunnel *tunnel, const char *protocol, struct error *err)
{
    tunnel->can_end_stdin = strcmp(protocol, CHANNELS_V5) == 0;
    return tunnel->can_end_stdin || strcmp(protocol, CHANNELS_V4) == 0 ||
           fail(err, REASON_CLUSTER_UNREACHABLE,
                "the API server speaks neither " CHANNELS_V5 " nor " CHANNELS_V4);
}

static void upgrade_free(struct upgrade *upgrade)
{
    response_free(&upgrade->response);
}

/* Another try follows only where the command is sure not to have started. */
bool tunnel_open(struct tunnel *tunnel, struct kube *kube, const struct patience *patience,
                 const char *path, struct buf *input, struct kube_exec_outcome *outcome)
{
    struct transfer *transfer = &tunnel->transfer;
    struct error *err = &outcome->error;
    struct tries tries = {0};
    for (;; tunnel_close(tunnel), buf_free(input)) {
        outcome->end = KUBE_EXEC_REFUSED;
        if (!transfer_open(transfer, kube, patience, path, tries.refused, err))
            return false;
        if (!connect_only(tunnel, patience, err)) {
            blame_server(kube, err);
            if (retry_after_failure(&tries, transfer, patience, err))
                continue;
            return false;
        }

        CLEANUP(upgrade_free) struct upgrade upgrade = {0};
        outcome->end = KUBE_EXEC_BROKEN;
        if (!ask_for_upgrade(tunnel, patience, path, input, &upgrade, err)) {
            blame_server(kube, err);
            return false;
        }
        if (upgrade.response.status == HTTP_SWITCHING)
            return agree_on_protocol(tunnel, upgrade.protocol, err);
        exec_explain_refusal(&upgrade.response, outcome);
        if (outcome->end != KUBE_EXEC_REFUSED ||
            !retry_after_response(&tries, transfer, &upgrade.response, patience, err))
            return false;
    }
}
