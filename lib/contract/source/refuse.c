#include "contract/source/refuse.h"

#include <string.h>

#include "core/base/text.h"

enum { SHOWN_END_LEN = 90 };

void error_prefix_path(struct error *err, const char *path)
{
    AUTO_BUF struct buf shown = {0};
    size_t len = strlen(path);
    if (len > 2 * (size_t)SHOWN_END_LEN) {
        text_add_escaped(&shown, (struct bytes){path, SHOWN_END_LEN}, ESCAPE_LINE_BREAKS);
        buf_add_text(&shown, "...");
        path += len - SHOWN_END_LEN;
    }
    text_add_escaped(&shown, bytes_of(path), ESCAPE_LINE_BREAKS);
    error_prefix(err, "%s", buf_text(&shown));
}
