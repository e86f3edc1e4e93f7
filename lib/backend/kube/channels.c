#include "backend/kube/channels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_BYTES_MAX = 64 * 1024, STDERR_KEPT = 1023, EXIT_CODE_MAX = 255 };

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

void channels_free(struct exec_channels *channels)
{
    buf_free(&channels->input);
    buf_free(&channels->stdout_bytes);
    buf_free(&channels->stderr_start);
    buf_free(&channels->status);
    buf_free(&channels->pong);
}

static bool take_data(struct exec_channels *channels, struct bytes data, struct error *err)
{
    switch (channels->channel) {
    case CHANNEL_STDOUT:
        buf_add(&channels->stdout_bytes, data.data, data.len);
        break;
    case CHANNEL_STDERR:
        buf_add(&channels->stderr_start, data.data,
                MIN(data.len, STDERR_KEPT - channels->stderr_start.len));
        break;
    case CHANNEL_STATUS:
        buf_add(&channels->status, data.data, data.len);
        return channels->status.len <= STATUS_BYTES_MAX ||
               fail(err, REASON_CLUSTER_UNREACHABLE, "a status larger than the limit of 64Ki");
    default:
        return true;
    }
    channels->has_seen_output |= data.len > 0;
    return true;
}

static bool take_fragment(struct exec_channels *channels, const struct websocket_frame *frame,
                          struct error *err)
{
    struct bytes data = frame->payload;
    if ((frame->opcode == OPCODE_CONTINUATION) != channels->is_in_message)
        return fail(err, REASON_CLUSTER_UNREACHABLE, "WebSocket: a fragment out of order");
    channels->knows_channel &= channels->is_in_message;
    channels->is_in_message = !frame->is_final;
    if (data.len == 0)
        return true;
    if (!channels->knows_channel) {
        channels->channel = (uint8_t)data.data[0];
        channels->knows_channel = true;
        data = (struct bytes){data.data + 1, data.len - 1};
    }
    return take_data(channels, data, err);
}

static bool take_frame(struct exec_channels *channels, const struct websocket_frame *frame,
                       struct error *err)
{
    switch (frame->opcode) {
    case OPCODE_CLOSE:
        channels->is_closed = true;
        return true;
    case OPCODE_PING: /* only the latest needs an answer */
        buf_free(&channels->pong);
        websocket_add_frame(&channels->pong, OPCODE_PONG, frame->payload);
        return true;
    case OPCODE_PONG:
        return true;
    case OPCODE_TEXT:
        return fail(err, REASON_CLUSTER_UNREACHABLE, "WebSocket: text, where bytes belong");
    default:
        return take_fragment(channels, frame, err);
    }
}

bool channels_receive(struct exec_channels *channels, struct error *err)
{
    struct bytes rest = buf_bytes(&channels->input);
    struct websocket_frame frame;
    enum progress progress = PROGRESS_DONE;
    while (!channels->is_closed &&
           (progress = websocket_take_frame(&rest, &frame, err)) == PROGRESS_DONE)
        if (!take_frame(channels, &frame, err))
            return false;
    if (rest.len < channels->input.len)
        buf_drop_front(&channels->input, channels->input.len - rest.len);
    return progress != PROGRESS_FAILED;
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
    const char *verdict = doc_text(status, "status");
    if (verdict && strcmp(verdict, "Success") == 0)
        return 0;
    const json_t *causes = json_object_get(json_object_get(status, "details"), "causes");
    for (size_t i = 0; i < json_array_size(causes); i++) {
        const char *reason = doc_text(json_array_get(causes, i), "reason");
        const char *digits = doc_text(json_array_get(causes, i), "message");
        long code = digits ? strtol(digits, NULL, 10) : 0;
        if (reason && strcmp(reason, "ExitCode") == 0 && code > 0 && code <= EXIT_CODE_MAX)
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
