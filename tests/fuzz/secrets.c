/* Text, cut into reads as long as its first byte says. Masking literals must agree with the plain
 * way of doing it, and the data-loss filter may only mask or cut. */
#include <string.h>

#include "core/secret/filter.h"
#include "core/secret/redact.h"
#include "documents.h"

static struct bytes piece(struct bytes text, size_t at, size_t step)
{
    return (struct bytes){text.data + at, MIN(step, text.len - at)};
}

static void check_redactor(struct bytes text, size_t step)
{
    const struct strings literals = {(const char *[]){"abab", "bc", "abcabd", "x", "a\nb"}, 5};
    AUTO_BUF struct buf expected = {0};
    buf_add(&expected, text.data, text.len);
    for (size_t i = 0; i < literals.count; i++) {
        const struct bytes literal = bytes_of(literals.items[i]);
        for (size_t at = 0; at + literal.len <= text.len; at++)
            if (memcmp(text.data + at, literal.data, literal.len) == 0)
                memset(expected.data + at, SECRET_MASK, literal.len);
    }
    AUTO_REDACTOR struct redactor redactor = {&literals, .is_watched = text.len % 2};
    AUTO_BUF struct buf out = {0};
    for (size_t at = 0; at < text.len; at += step)
        redactor_feed(&redactor, piece(text, at, step), &out);
    redactor_end(&redactor, &out);
    require(out.len == text.len && memcmp(buf_text(&out), buf_text(&expected), out.len) == 0,
            "every literal is masked, and nothing else");
}

static void check_filter(const struct secret_table *table, enum data_loss_action action,
                         struct bytes text, size_t step)
{
    AUTO_SECRET_FILTER struct secret_filter filter = {table, action};
    AUTO_BUF struct buf out = {0};
    for (size_t at = 0; at < text.len; at += step)
        (void)secret_filter_feed(&filter, piece(text, at, step), &out);
    const bool is_whole = secret_filter_end(&filter, &out);
    require(is_whole ? out.len == text.len : out.len < text.len, "only a block changes the length");
    for (size_t i = 0; i < out.len; i++)
        require(out.data[i] == text.data[i] ||
                    (action == DATA_LOSS_REDACT && out.data[i] == SECRET_MASK),
                "only masks are added");
    require(action < DATA_LOSS_REDACT || !memmem(buf_text(&out), out.len, "EMP-12", 6),
            "no find gets through");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct secret_table table = {.has_personal_data = true};
    struct error err;
    if (len == 0)
        return 0;
    const struct bytes text = {(const char *)data + 1, len - 1};
    const size_t step = *data % 32U + 1;
    require(secret_table_add(&pool, &table, "id", "EMP-[0-9]{2}", &err), err.message);
    check_redactor(text, step);
    for (enum data_loss_action action = 0; action < DATA_LOSS_ACTION_COUNT; action++)
        check_filter(&table, action, text, step);
    return 0;
}
