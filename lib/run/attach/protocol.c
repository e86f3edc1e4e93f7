#include "run/attach/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/base/path.h"
#include "core/base/ulid.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "core/os/packet.h"

const char *const attach_action_names[ACTION_COUNT] = {"follow", "command", "get"};

/* A request is its size, and then these and its words, each with a NUL. Not JSON, since an argument
 * need not be UTF-8. */
enum { FIELD_BUILD, FIELD_ACTION, FIELD_USER, FIELD_TERM, FIELD_COUNT };

void attach_request_encode(const struct attach_request *request, struct buf *out)
{
    const char *const fields[FIELD_COUNT] = {build_id, attach_action_names[request->action],
                                             request->user, request->term ?: ""};
    buf_add(out, &request->size, sizeof request->size);
    for (size_t i = 0; i < FIELD_COUNT + request->words.count; i++) {
        const char *text = i < FIELD_COUNT ? fields[i] : request->words.items[i - FIELD_COUNT];
        buf_add(out, text, strlen(text) + 1);
    }
}

bool attach_request_decode(struct pool *pool, struct bytes packet, struct attach_request *out,
                           struct error *err)
{
    struct strings texts = {0};
    for (size_t at = sizeof out->size; at < packet.len;) {
        strings_add(
            pool, &texts,
            pool_strndup(pool, packet.data + at, strnlen(packet.data + at, packet.len - at)));
        at += strlen(texts.items[texts.count - 1]) + 1;
    }
    if (texts.count < FIELD_COUNT || strcmp(texts.items[FIELD_BUILD], build_id) != 0)
        return fail(err, REASON_BAD_INPUT,
                    "the run's runner is of another build; use the sbx-attach that came with it");
    const int action = name_index(attach_action_names, ACTION_COUNT, texts.items[FIELD_ACTION]);
    const struct strings words = {texts.items + FIELD_COUNT, texts.count - FIELD_COUNT};
    if (action < 0 || (action == ACTION_FOLLOW) != (words.count == 0) ||
        (action == ACTION_GET && words.count > 1))
        return fail(err, REASON_BAD_INPUT, "the runner does not understand the request");
    const char *term = texts.items[FIELD_TERM];
    *out = (struct attach_request){(enum attach_action)action, texts.items[FIELD_USER], words,
                                   *term && action == ACTION_COMMAND ? term : NULL};
    memcpy(&out->size, packet.data, sizeof out->size);
    return true;
}

void attach_put(struct buf *out, enum attach_frame_type type, struct bytes payload)
{
    buf_add(out, &(struct attach_head){type, (uint32_t)payload.len}, sizeof(struct attach_head));
    buf_add(out, payload.data, payload.len);
}

void attach_put_stream(struct buf *out, enum attach_frame_type type, struct bytes data)
{
    for (size_t at = 0; at < data.len; at += ATTACH_PAYLOAD_MAX)
        attach_put(out, type,
                   (struct bytes){data.data + at, MIN(data.len - at, ATTACH_PAYLOAD_MAX)});
}

bool attach_take(struct bytes *rest, struct attach_frame *out)
{
    struct attach_head head;
    if (rest->len < sizeof head)
        return false;
    memcpy(&head, rest->data, sizeof head);
    if (head.len > ATTACH_PAYLOAD_MAX)
        head = (struct attach_head){0};
    if (head.len > rest->len - sizeof head)
        return false;
    *out = (struct attach_frame){head.type, {rest->data + sizeof head, head.len}};
    *rest = (struct bytes){out->payload.data + head.len, rest->len - sizeof head - head.len};
    return true;
}

/* Through the descriptor, since the directory's own path may be too long for an address. */
static struct sockaddr_un address_in(int dir, const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%.32s", dir, name);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A runner passes over a name with a dot, so it never meets one that does not listen yet. */
static bool bind_in_dir(const struct attach_listener *listener)
{
    char unready[1 + sizeof listener->name];
    (void)snprintf(unready, sizeof unready, ".%s", listener->name);
    AUTO_FD int dir = dir_open(listener->state->fd, listener->dir, 0700);
    const struct sockaddr_un address = address_in(dir, unready);
    return dir >= 0 && bind(listener->fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener->fd, 1) == 0 && renameat(dir, unready, dir, listener->name) == 0;
}

bool attach_listen(const struct run_entry *run, struct attach_listener *out, struct error *err)
{
    enum { TRIES = 100 }; /* another sbx-attach removes the directory when it finds it empty */
    const struct state *state = run->record.state;
    struct ulid ulid;
    *out = (struct attach_listener){state, -1};
    if (!ulid_make(&ulid, err))
        return false;
    out->fd = new_socket();
    (void)snprintf(out->dir, sizeof out->dir, ATTACH_DIR "/%s", run->key);
    (void)snprintf(out->name, sizeof out->name, "%s", ulid.text);
    for (int tries = 1; !bind_in_dir(out); tries++)
        if (errno != ENOENT || tries == TRIES)
            return fail_errno(err, REASON_STATE, "cannot make a socket in %s", state->path);
    /* An idle holder does not look, but hears of this. */
    (void)utimensat(state->fd, run->record.live_name, NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}

void attach_unlisten(struct attach_listener *listener)
{
    if (listener->fd < 0)
        return;
    AUTO_POOL struct pool pool = {0};
    (void)unlinkat(listener->state->fd, path_join(&pool, listener->dir, listener->name), 0);
    (void)unlinkat(listener->state->fd, listener->dir, AT_REMOVEDIR);
    fd_close(&listener->fd);
}

int attach_accept(const struct attach_listener *listener, const struct run_record *record)
{
    enum { PROOF_WAIT_MS = 5000 };
    struct packet packet;
    AUTO_FD int proof = -1;
    AUTO_FD int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    const bool is_runner = fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, PROOF_WAIT_MS) == 1 &&
                           packet_receive(fd, MSG_DONTWAIT, &packet, &proof) &&
                           (fcntl(proof, F_GETFL) & O_ACCMODE) == O_WRONLY &&
                           state_is_file(record->state, record->used_name, proof);
    return is_runner ? fd_take(&fd) : -1;
}

/* Not the runner's own descriptor, which holds the lock. */
static bool send_proof(int fd, const struct run_record *record)
{
    AUTO_FD int proof =
        openat(record->state->fd, record->used_name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    return proof >= 0 && packet_send(fd, ATTACH_PACKET_PROOF, bytes_of(""), proof);
}

int attach_connect(const struct run_record *record)
{
    char path[sizeof ATTACH_DIR + sizeof record->live_name];
    (void)snprintf(path, sizeof path, ATTACH_DIR "/%s", path_basename(record->live_name));
    AUTO_DIR DIR *dir = dir_open_at(record->state->fd, path);
    for (const char *name; dir && (name = dir_next(dir));) {
        AUTO_FD int fd = *name == '.' ? -1 : new_socket();
        if (fd < 0)
            continue;
        const struct sockaddr_un address = address_in(dirfd(dir), name);
        const bool is_connected =
            connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
        if (!is_connected && errno == EAGAIN)
            continue;
        (void)unlinkat(dirfd(dir), name, 0);
        if (is_connected && send_proof(fd, record))
            return fd_take(&fd);
    }
    return -1;
}
