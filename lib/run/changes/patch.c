#include "run/changes/patch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OPENSSL_SUPPRESS_DEPRECATED /* see core/crypto/sha256.c */
#include <openssl/sha.h>
#include <zlib.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/crypto/sha256.h"
#include "core/os/sink.h"
#include "run/changes/line_diff.h"

enum { CONTEXT_LINES = 3, BINARY_LINE_BYTES = 52, PIECE_BYTES = 64 * 1024 };

struct writer {
    const struct change_set *set;
    int fd;
    bool is_terminal;
    struct buf out;
    int cause; /* the errno of the first failure */
};

static void flush(struct writer *writer, size_t least)
{
    if (writer->out.len < least)
        return;
    AUTO_BUF struct buf shown = {0};
    if (writer->is_terminal)
        text_add_escaped(&shown, buf_bytes(&writer->out), KEEP_LINE_BREAKS);
    if (!writer->cause &&
        !sink_write_all(writer->fd, buf_bytes(shown.len > 0 ? &shown : &writer->out)))
        writer->cause = errno;
    buf_resize(&writer->out, 0);
}

static bool needs_escape(char c)
{
    return (uint8_t)c < ' ' || (uint8_t)c > '~' || c == '"' || c == '\\';
}

static void add_name(struct writer *writer, const char *before, const char *side, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    path = path_join(&pool, writer->set->prefix, path);
    const char *quote = "";
    for (const char *c = path; *c; c++)
        quote = needs_escape(*c) || *c == ' ' ? "\"" : quote;
    buf_printf(&writer->out, "%s%s%s", before, quote, side);
    for (const char *c = path; *c; c++)
        buf_printf(&writer->out, needs_escape(*c) ? "\\%03o" : "%c", (uint8_t)*c);
    buf_add_text(&writer->out, quote);
}

/* git checks these for a binary file, and needs them for `git apply --3way`. */
static void add_object_id(struct writer *writer, const char *before,
                          const struct file_version *file)
{
    char head[32];
    const size_t head_len = (size_t)snprintf(head, sizeof head, "blob %zu", file->content.len) + 1;
    buf_add_text(&writer->out, before);
    if (!file->mode) {
        buf_printf(&writer->out, "%0*d",
                   writer->set->uses_sha256 ? SHA256_HEX_LEN : 2 * SHA_DIGEST_LENGTH, 0);
    } else if (writer->set->uses_sha256) {
        struct sha256_stream stream;
        sha256_begin(&stream);
        sha256_add(&stream, (struct bytes){head, head_len});
        sha256_add(&stream, file->content);
        buf_add_text(&writer->out, sha256_end(&stream).hex);
    } else {
        SHA_CTX context;
        uint8_t digest[SHA_DIGEST_LENGTH];
        SHA1_Init(&context);
        SHA1_Update(&context, head, head_len);
        SHA1_Update(&context, file->content.data, file->content.len);
        SHA1_Final(digest, &context);
        for (size_t i = 0; i < sizeof digest; i++)
            buf_printf(&writer->out, "%02x", digest[i]);
    }
}

/* A letter for the length, and then base 85. `data` has zeros after its end. */
static void add_binary_line(struct buf *out, const uint8_t data[BINARY_LINE_BYTES], size_t len)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    buf_add_char(out, digits[9 + len]);
    for (size_t at = 0; at < len; at += 4) {
        uint32_t value = 0;
        char group[5];
        for (size_t i = 0; i < 4; i++)
            value = value << 8 | data[at + i];
        for (size_t i = sizeof group; i-- > 0; value /= 85)
            group[i] = digits[value % 85];
        buf_add(out, group, sizeof group);
    }
    buf_add_char(out, '\n');
}

static void add_literal(struct writer *writer, struct bytes content)
{
    z_stream stream = {.next_in = (Bytef *)content.data, .avail_in = (uInt)content.len};
    if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK)
        out_of_memory();
    buf_printf(&writer->out, "literal %zu\n", content.len);
    for (int status = Z_OK; status == Z_OK && !writer->cause; flush(writer, PIECE_BYTES)) {
        uint8_t line[BINARY_LINE_BYTES] = {0};
        stream.next_out = line;
        stream.avail_out = sizeof line;
        status = deflate(&stream, Z_FINISH);
        if (stream.avail_out < sizeof line)
            add_binary_line(&writer->out, line, sizeof line - stream.avail_out);
    }
    deflateEnd(&stream);
    buf_add_char(&writer->out, '\n');
}

static struct bytes between(const char *start, const char *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

static const char *end_of(struct bytes text)
{
    return text.data + text.len;
}

static void add_lines(struct writer *writer, char mark, struct bytes text)
{
    for (size_t len; text.len > 0; text = between(text.data + len, end_of(text))) {
        len = line_len(text);
        buf_add_char(&writer->out, mark);
        buf_add(&writer->out, text.data, len);
        if (text.data[len - 1] != '\n')
            buf_add_text(&writer->out, "\n\\ No newline at end of file\n");
        flush(writer, PIECE_BYTES);
    }
}

static size_t leading_context(struct bytes text)
{
    size_t len = 0;
    for (int i = 0; i < CONTEXT_LINES; i++)
        len += line_len(between(text.data + len, end_of(text)));
    return len;
}

static size_t trailing_context(struct bytes text)
{
    size_t left = text.len;
    for (int i = 0; i < CONTEXT_LINES && left > 0; i++) {
        const char *previous = memrchr(text.data, '\n', left - 1);
        left = previous ? (size_t)(previous + 1 - text.data) : 0;
    }
    return text.len - left;
}

/* How far the hunks of one side have come. */
struct position {
    const char *at;
    size_t lines;
};

static void add_range(struct writer *writer, const char *before, struct position *position,
                      struct bytes range)
{
    const size_t count = line_count(range);
    position->lines += line_count(between(position->at, range.data));
    position->at = range.data;
    buf_printf(&writer->out, "%s%zu", before, position->lines + (count > 0));
    if (count != 1)
        buf_printf(&writer->out, ",%zu", count);
}

static bool share_hunk(const struct edit *edit, const struct edit *next)
{
    const struct bytes gap = between(end_of(edit->removed), next->removed.data);
    return leading_context(gap) + trailing_context(gap) >= gap.len;
}

static void add_hunks(struct writer *writer, struct bytes before, struct bytes after)
{
    AUTO_POOL struct pool pool = {0};
    const struct edits edits = line_diff(&pool, before, after);
    const struct edit *end = edits.items + edits.count;
    struct position old = {before.data}, new = {after.data};
    for (const struct edit *first = edits.items, *last; first < end; first = last + 1) {
        for (last = first; last + 1 < end && share_hunk(last, last + 1);)
            last++;
        const size_t head = trailing_context(between(before.data, first->removed.data));
        const size_t tail = leading_context(between(end_of(last->removed), end_of(before)));
        const char *at = first->removed.data - head;
        add_range(writer, "@@ -", &old, between(at, end_of(last->removed) + tail));
        add_range(writer, " +", &new,
                  between(first->added.data - head, end_of(last->added) + tail));
        buf_add_text(&writer->out, " @@\n");
        for (const struct edit *edit = first; edit <= last; at = end_of(edit++->removed)) {
            add_lines(writer, ' ', between(at, edit->removed.data));
            add_lines(writer, '-', edit->removed);
            add_lines(writer, '+', edit->added);
        }
        add_lines(writer, ' ', (struct bytes){at, tail});
    }
}

static void add_content(struct writer *writer, const struct change *change)
{
    const struct bytes before = change->before.mode ? change->before.content : bytes_of("");
    const struct bytes after = change->after.mode ? change->after.content : bytes_of("");
    if (change_kind(change) == CHANGE_MODIFIED && bytes_equal(before, after))
        return;
    add_object_id(writer, "index ", &change->before);
    add_object_id(writer, "..", &change->after);
    if (git_mode(change->before.mode) == git_mode(change->after.mode))
        buf_printf(&writer->out, " %o", git_mode(change->after.mode));
    buf_add_char(&writer->out, '\n');
    if (change_is_binary(change)) {
        buf_add_text(&writer->out, "GIT binary patch\n");
        add_literal(writer, after);
        add_literal(writer, before);
    } else if (before.len + after.len > 0) {
        if (change->before.mode)
            add_name(writer, "--- ", "a/", change->path);
        else
            buf_add_text(&writer->out, "--- /dev/null");
        if (change->after.mode)
            add_name(writer, "\n+++ ", "b/", change->path);
        else
            buf_add_text(&writer->out, "\n+++ /dev/null");
        buf_add_char(&writer->out, '\n');
        add_hunks(writer, before, after);
    }
}

static void add_head(struct writer *writer, const char *from, const char *to)
{
    add_name(writer, "diff --git ", "a/", from);
    add_name(writer, " ", "b/", to);
    buf_add_char(&writer->out, '\n');
}

static void add_change(struct writer *writer, const struct change *change)
{
    const mode_t before = git_mode(change->before.mode), after = git_mode(change->after.mode);
    if (before && after && S_ISLNK(before) != S_ISLNK(after)) {
        add_change(writer, &(struct change){change->path, .before = change->before});
        add_change(writer, &(struct change){change->path, .after = change->after});
        return;
    }
    add_head(writer, change->path, change->path);
    if (!before)
        buf_printf(&writer->out, "new file mode %o\n", after);
    else if (!after)
        buf_printf(&writer->out, "deleted file mode %o\n", before);
    else if (before != after)
        buf_printf(&writer->out, "old mode %o\nnew mode %o\n", before, after);
    add_content(writer, change);
}

static void add_rename(struct writer *writer, const char *from, const char *to)
{
    add_head(writer, from, to);
    add_name(writer, "similarity index 100%\nrename from ", "", from);
    add_name(writer, "\nrename to ", "", to);
    buf_add_char(&writer->out, '\n');
}

static bool is_in(const struct change *change, enum patch_part part)
{
    return change->is_quarantined == (part == PATCH_QUARANTINED);
}

size_t patch_file_count(const struct change_set *set, enum patch_part part)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += is_in(&set->items[i], part);
    return count;
}

bool patch_write(const struct change_set *set, enum patch_part part, int fd)
{
    struct writer writer = {set, fd, isatty(fd)};
    for (size_t i = 0; i < set->count && !writer.cause; i++) {
        const struct change *change = &set->items[i];
        if (!is_in(change, part))
            continue;
        if (!change->renamed)
            add_change(&writer, change);
        else if (change->after.mode)
            add_rename(&writer, change->renamed->path, change->path);
        flush(&writer, PIECE_BYTES);
    }
    flush(&writer, 1);
    buf_free(&writer.out);
    errno = writer.cause;
    return !writer.cause;
}
