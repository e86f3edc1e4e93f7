#include "run/live/holder_message.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "core/base/base64.h"
#include "core/base/build_id.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"

enum { INLINE_BYTES_MAX = 16 * 1024 };
#define TEXTS_BYTES_MAX (256 * MIB)

/* The texts follow, each name and value with its NUL. Too many are in a last descriptor instead. */
struct head {
    char build_id[48];
    bool has_text_file;
    struct holder_message message;
};

void holder_add_text(struct pool *pool, struct holder_message *message, const char *name,
                     const char *text)
{
    if (text)
        POOL_PUSH(pool, &message->texts, (struct pair){name, text});
}

void holder_add_texts(struct pool *pool, struct holder_message *message, const char *name,
                      const struct strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        holder_add_text(pool, message, name, texts->items[i]);
}

void holder_add_bytes(struct pool *pool, struct holder_message *message, const char *name,
                      struct bytes data)
{
    AUTO_BUF struct buf text = {0};
    base64_encode(data, &text);
    holder_add_text(pool, message, name, data.data ? pool_strdup(pool, buf_text(&text)) : NULL);
}

struct strings holder_texts(struct pool *pool, const struct holder_message *message,
                            const char *name)
{
    struct strings texts = {0};
    for (size_t i = 0; i < message->texts.count; i++)
        if (strcmp(message->texts.items[i].name, name) == 0)
            strings_add(pool, &texts, message->texts.items[i].value);
    return texts;
}

struct bytes holder_bytes(struct pool *pool, const struct holder_message *message, const char *name)
{
    const char *text = pairs_get(&message->texts, name);
    AUTO_BUF struct buf data = {0};
    return text && base64_decode(bytes_of(text), &data) ? buf_keep(&data, pool) : (struct bytes){0};
}

static const struct {
    const char *name;
    size_t offset;
} mechanisms[] = {
    {"memory", offsetof(struct enforcement, memory)},
    {"pids", offsetof(struct enforcement, pids)},
    {"cpu", offsetof(struct enforcement, cpu)},
    {"network", offsetof(struct enforcement, network)},
    {"syscalls", offsetof(struct enforcement, syscalls)},
    {"filesystem", offsetof(struct enforcement, filesystem)},
    {"freeze", offsetof(struct enforcement, freeze)},
};

void holder_add_findings(struct pool *pool, struct holder_message *message,
                         const struct result *result)
{
    const char *held_by = (const char *)&result->enforcement;
    for (size_t i = 0; i < LEN(mechanisms); i++)
        holder_add_text(pool, message, mechanisms[i].name,
                        *(const char *const *)(held_by + mechanisms[i].offset));
    for (size_t i = 0; i < result->denials.count; i++) {
        holder_add_text(pool, message, TEXT_DENIAL, result->denials.items[i].limit);
        holder_add_text(pool, message, TEXT_DENIAL, result->denials.items[i].detail);
        holder_add_text(pool, message, TEXT_DENIAL, result->denials.items[i].field);
    }
    for (size_t i = 0; i < result->admission.count; i++) {
        holder_add_text(pool, message, TEXT_ADMISSION, result->admission.items[i].field);
        holder_add_text(pool, message, TEXT_ADMISSION, result->admission.items[i].sent);
        holder_add_text(pool, message, TEXT_ADMISSION, result->admission.items[i].admitted);
    }
    holder_add_texts(pool, message, TEXT_WARNING, &result->warnings);
    holder_add_text(pool, message, TEXT_RUNTIME, result->runtime);
}

void holder_take_findings(const struct job *job, const struct holder_message *message)
{
    struct result *result = job->result;
    for (size_t i = 0; i < LEN(mechanisms); i++) {
        const char **held_by = (const char **)((char *)&result->enforcement + mechanisms[i].offset);
        *held_by = pairs_get(&message->texts, mechanisms[i].name) ?: *held_by;
    }
    const struct strings denials = holder_texts(job->pool, message, TEXT_DENIAL);
    for (size_t i = 0; i + 2 < denials.count; i += 3)
        POOL_PUSH(job->pool, &result->denials,
                  (struct denial){denials.items[i], denials.items[i + 1], denials.items[i + 2]});
    const struct strings changes = holder_texts(job->pool, message, TEXT_ADMISSION);
    for (const char *const *at = changes.items; changes.count / 3 > result->admission.count;
         at += 3)
        POOL_PUSH(job->pool, &result->admission, (struct admission_change){at[0], at[1], at[2]});
    const struct strings warnings = holder_texts(job->pool, message, TEXT_WARNING);
    for (size_t i = 0; i < warnings.count; i++)
        job_warn(job, warnings.items[i]);
    result->runtime = pairs_get(&message->texts, TEXT_RUNTIME) ?: result->runtime;
}

bool holder_send(int socket, const struct holder_message *message)
{
    AUTO_BUF struct buf texts = {0};
    for (const struct pair *text = message->texts.items;
         text < message->texts.items + message->texts.count; text++) {
        buf_add(&texts, text->name, strlen(text->name) + 1);
        buf_add(&texts, text->value, strlen(text->value) + 1);
    }
    struct head head = {"", texts.len > INLINE_BYTES_MAX, *message};
    (void)snprintf(head.build_id, sizeof head.build_id, "%s", build_id);
    struct passed_fds fds = message->fds;
    AUTO_FD int text_file = head.has_text_file ? spawn_input(buf_bytes(&texts)) : -1;
    if (head.has_text_file)
        fds.items[fds.count++] = text_file;

    AUTO_BUF struct buf packet = {0};
    buf_add(&packet, &head, sizeof head);
    buf_add(&packet, texts.data, head.has_text_file ? 0 : texts.len);
    return fds_send(socket, (struct iovec){packet.data, packet.len}, fds.items, fds.count);
}

static struct pairs split_texts(struct pool *pool, struct buf *joined)
{
    const struct bytes all = buf_keep(joined, pool);
    struct pairs texts = {0};
    for (size_t at = 0; at < all.len;) {
        const char *name = all.data + at;
        at += strlen(name) + 1;
        if (at < all.len)
            POOL_PUSH(pool, &texts, (struct pair){name, all.data + at});
        at += at < all.len ? strlen(all.data + at) + 1 : 0;
    }
    return texts;
}

bool holder_receive(struct pool *pool, int socket, struct holder_message *out)
{
    AUTO_BUF struct buf packet = {0};
    struct head head;
    struct passed_fds fds;
    const size_t room = sizeof head + INLINE_BYTES_MAX;
    const ssize_t len =
        fds_receive(socket, (struct iovec){buf_reserve(&packet, room), room}, MSG_DONTWAIT, &fds);
    if (len < 0 && errno == EAGAIN)
        return false;
    for (size_t i = 0; i < fds.count; i++)
        fd_keep(pool, fds.items[i]);

    *out = (struct holder_message){HOLDER_NONE};
    if (len < (ssize_t)sizeof head || strncmp(packet.data, build_id, sizeof head.build_id) != 0)
        return true;
    memcpy(&head, packet.data, sizeof head);
    buf_resize(&packet, (size_t)len);
    buf_drop_front(&packet, sizeof head);
    if (head.has_text_file &&
        (fds.count == 0 || !fd_read_all(fds.items[--fds.count], TEXTS_BYTES_MAX, &packet)))
        return true;
    *out = head.message;
    out->texts = split_texts(pool, &packet);
    out->fds = fds;
    return true;
}
