#include "backend/kube/channels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "backend/kube/resource.h"
#include "core/base/text.h"

enum { STATUS_BYTES_MAX = 64 * 1024, STDERR_KEPT = 1023, EXIT_CODE_MAX = 255 };
enum { FRAME_BYTES_MAX = 4 * MIB, PONGS_WAITING_MAX = 4096 };

/* Nothing but the words tells these apart. Any other failure may have come after the start. */
static const struct {
    const char *words;
    enum kube_exec_end end;
} failures[] = {
    {"does not have a host assigned", KUBE_EXEC_NOT_RUNNING}, /* the API server */
    {"pod does not exist", KUBE_EXEC_NOT_RUNNING},            /* the kubelet */
    {"pod not found", KUBE_EXEC_NOT_RUNNING},
    {"container not found", KUBE_EXEC_NOT_RUNNING},
    {"container is in CONTAINER_", KUBE_EXEC_NOT_RUNNING}, /* containerd */
    {"failed to find container", KUBE_EXEC_NOT_RUNNING},
    {"no running task found", KUBE_EXEC_NOT_RUNNING},
    {"cannot exec in a ", KUBE_EXEC_NOT_RUNNING},
    {"container is not created or running", KUBE_EXEC_NOT_RUNNING}, /* CRI-O */
    {"failed to create exec", KUBE_EXEC_REFUSED},
    {"failed to start exec", KUBE_EXEC_REFUSED},
    {"error dialing backend", KUBE_EXEC_REFUSED},
    {"unable to upgrade connection", KUBE_EXEC_REFUSED},
};

static ssize_t read_input(wslay_event_context_ptr framing, uint8_t *to, size_t room, int flags,
                          void *context)
{
    (void)flags;
    struct bytes *unread = &((struct exec_channels *)context)->unread;
    const size_t len = MIN(room, unread->len);
    if (len == 0) {
        wslay_event_set_error(framing, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(to, unread->data, len);
    *unread = (struct bytes){unread->data + len, unread->len - len};
    return (ssize_t)len;
}

static ssize_t write_output(wslay_event_context_ptr framing, const uint8_t *data, size_t len,
                            int flags, void *context)
{
    (void)framing, (void)flags;
    buf_add(((struct exec_channels *)context)->output, data, len);
    return (ssize_t)len;
}

static int make_mask(wslay_event_context_ptr framing, uint8_t *mask, size_t len, void *context)
{
    (void)framing, (void)context;
    (void)!getrandom(mask, len, 0); /* it gave bytes for the handshake, so it gives these */
    return 0;
}

static void refuse(struct exec_channels *channels, const char *fault)
{
    channels->fault = fault;
    channels->is_in_data_frame = false;
    wslay_event_shutdown_read(channels->framing);
}

static void start_frame(wslay_event_context_ptr framing,
                        const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
    struct exec_channels *channels = context;
    channels->is_in_data_frame = !wslay_is_ctrl_frame(frame->opcode);
    if (frame->opcode == WSLAY_BINARY_FRAME)
        channels->channel = -1;
    else if (frame->opcode == WSLAY_TEXT_FRAME)
        refuse(channels, "text, where bytes belong");
    else if (wslay_event_get_queued_msg_count(framing) > PONGS_WAITING_MAX)
        refuse(channels, "the server pings, and does not read the answers");
}

static void take_chunk(wslay_event_context_ptr framing,
                       const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *context)
{
    (void)framing;
    struct exec_channels *channels = context;
    const uint8_t *data = chunk->data;
    size_t len = chunk->data_length;
    if (!channels->is_in_data_frame || len == 0)
        return;
    if (channels->channel < 0) {
        channels->channel = *data++;
        len--;
    }
    if (channels->channel == CHANNEL_STDOUT)
        buf_add(&channels->stdout_bytes, data, len);
    else if (channels->channel == CHANNEL_STDERR)
        buf_add(&channels->stderr_start, data, MIN(len, STDERR_KEPT - channels->stderr_start.len));
    else if (channels->channel == CHANNEL_STATUS)
        buf_add(&channels->status, data, len);
    if (channels->status.len > STATUS_BYTES_MAX)
        refuse(channels, "a status larger than the limit of 64Ki");
    channels->has_seen_output |= channels->stdout_bytes.len > 0 || channels->stderr_start.len > 0;
}

void channels_init(struct exec_channels *channels, struct buf *output)
{
    static const struct wslay_event_callbacks callbacks = {read_input, write_output, make_mask,
                                                           start_frame, take_chunk};
    *channels = (struct exec_channels){.output = output};
    if (wslay_event_context_client_init(&channels->framing, &callbacks, channels) != 0)
        out_of_memory();
    /* wslay would allocate for each fragment of a message, however small. */
    wslay_event_config_set_no_buffering(channels->framing, true);
    wslay_event_config_set_max_recv_msg_length(channels->framing, FRAME_BYTES_MAX);
}

void channels_free(struct exec_channels *channels)
{
    wslay_event_context_free(channels->framing);
    buf_free(&channels->stdout_bytes);
    buf_free(&channels->stderr_start);
    buf_free(&channels->status);
}

bool channels_receive(struct exec_channels *channels, struct bytes piece, struct error *err)
{
    channels->unread = piece;
    if (wslay_event_recv(channels->framing) == 0 && wslay_event_want_read(channels->framing))
        return true;
    if (wslay_event_get_close_received(channels->framing))
        return fail(err, REASON_CLUSTER_UNREACHABLE, EXEC_ENDED_EARLY);
    return fail(err, REASON_CLUSTER_UNREACHABLE, "WebSocket: %s",
                channels->fault ? channels->fault
                                : "a frame that is malformed, or larger than the limit of 4Mi");
}

void channels_flush(struct exec_channels *channels)
{
    (void)wslay_event_send(channels->framing); /* only a callback could fail it */
}

void channels_send(struct exec_channels *channels, enum wslay_opcode opcode, struct bytes message)
{
    const struct wslay_event_msg queued = {(uint8_t)opcode, (const uint8_t *)message.data,
                                           message.len};
    if (wslay_event_queue_msg(channels->framing, &queued) == WSLAY_ERR_NOMEM)
        out_of_memory();
    channels_flush(channels);
}

static enum kube_exec_end end_by_words(const struct kube_response *response,
                                       enum kube_exec_end otherwise)
{
    for (size_t i = 0; i < LEN(failures); i++)
        if (response_says(response, failures[i].words))
            return failures[i].end;
    return otherwise;
}

void exec_explain_refusal(const struct kube_response *response, struct kube_exec_outcome *out)
{
    response_explain(response, &out->error);
    /* A gateway may have lost an answer that was no refusal. */
    bool is_certain = response->status < HTTP_SERVER_ERROR;
    out->end = response_is_absence(response)
                   ? KUBE_EXEC_NOT_RUNNING
                   : end_by_words(response, is_certain ? KUBE_EXEC_REFUSED : KUBE_EXEC_BROKEN);
}

/* -1 if the status gives none. */
static int exit_code_of(const json_t *status)
{
    if (is_same_text(doc_text(status, "status"), "Success"))
        return 0;
    const json_t *causes = kube_field(status, "details.causes");
    for (size_t i = 0; i < json_array_size(causes); i++) {
        const char *reason = doc_text(json_array_get(causes, i), "reason");
        const char *digits = doc_text(json_array_get(causes, i), "message");
        long code = digits ? strtol(digits, NULL, 10) : 0;
        if (is_same_text(reason, "ExitCode") && code > 0 && code <= EXIT_CODE_MAX)
            return (int)code;
    }
    return -1;
}

void channels_conclude(const struct exec_channels *channels, struct kube_exec_outcome *out)
{
    (void)snprintf(out->stderr_text, sizeof out->stderr_text, "%s",
                   buf_text(&channels->stderr_start));
    AUTO_RESPONSE struct kube_response status = {.status = HTTP_SERVER_ERROR};
    buf_add_text(&status.body, buf_text(&channels->status));
    response_parse(&status);
    out->end = KUBE_EXEC_BROKEN;
    if (!status.doc)
        return;

    out->exit_code = exit_code_of(status.doc);
    if (out->exit_code >= 0) {
        out->end = KUBE_EXEC_EXITED;
        out->error = (struct error){0};
        return;
    }
    put_text(status.doc, "kind", "Status"); /* which this channel leaves out */
    response_explain(&status, &out->error);
    if (!channels->has_seen_output)
        out->end = end_by_words(&status, KUBE_EXEC_BROKEN);
}
