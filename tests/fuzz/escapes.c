/* What a program writes to a terminal. */
#include "core/base/escape_filter.h"
#include "core/base/text.h"
#include "fuzzer.h"

static struct bytes filtered(struct pool *pool, struct bytes text, size_t step, bool allows_input)
{
    struct escape_filter filter = {allows_input};
    AUTO_BUF struct buf out = {0};
    buf_add_text(&out, "");
    for (size_t at = 0; at < text.len; at += step)
        escape_filter_feed(&filter, (struct bytes){text.data + at, MIN(step, text.len - at)}, &out);
    require(allows_input || !filter.has_set_modes, "no mode is set without the keyboard");
    return buf_keep(&out, pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char *const forbidden[] = {"\033P",    "\033_",    "\033^",    "\033X",
                                            "\033]5",   "\033[21t", "\033Z",    "\005",
                                            "\302\220", "\302\233", "\302\235", "\033%"};
    AUTO_POOL struct pool pool = {0};
    const struct bytes text = {(const char *)data, len};
    for (int allows_input = 0; allows_input < 2; allows_input++) {
        const struct bytes out = filtered(&pool, text, len, allows_input);
        require(bytes_equal(out, filtered(&pool, text, 1, allows_input)), "reads do not matter");
        require(bytes_equal(out, filtered(&pool, out, 7, allows_input)), "what passed is whole");
        require(utf8_is_valid(out), "it is UTF-8");
        for (size_t i = 0; i < LEN(forbidden); i++)
            require(!memmem(out.data, out.len, forbidden[i], strlen(forbidden[i])), forbidden[i]);
    }
    return 0;
}
