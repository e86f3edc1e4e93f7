#include "run/changes/git_names.h"

#include <ctype.h>
#include <string.h>

#include "core/base/text.h"

/* HFS+ skips these when it compares names, and so do directories of Linux that fold case. */
static bool is_ignorable(uint32_t c)
{
    return (c >= 0x200c && c <= 0x200f) || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x206a && c <= 0x206f) || c == 0xfeff;
}

/* NTFS ends a name at a colon, and drops the dots and spaces at its end. */
static void add_folded(struct buf *out, const char *name)
{
    for (size_t left = strcspn(name, ":\\/"), len; left > 0; name += len, left -= len) {
        uint32_t c = 0;
        len = MAX(utf8_decode(name, left, &c), 1);
        if (!is_ignorable(c))
            buf_add_char(out, (char)tolower((uint8_t)*name));
    }
    while (out->len > 0 && strchr(". ", out->data[out->len - 1]))
        buf_resize(out, out->len - 1);
}

/* The short names that NTFS can give to .gitmodules. */
static bool is_short_gitmodules(const char *name)
{
    const size_t stem = strcspn(name, "~");
    return strlen(name) == 8 && stem <= 6 && strspn(name + stem + 1, "0123456789") == 7 - stem &&
           (starts_with(name, "gitmod") || strncmp(name, "gi7eba", stem) == 0);
}

bool git_refuses_path(const char *path, bool is_link)
{
    AUTO_BUF struct buf text = {0};
    add_folded(&text, path);
    const char *folded = buf_text(&text);
    const char *separator = strpbrk(path, "/\\");
    return strcmp(folded, ".git") == 0 || strcmp(folded, "git~1") == 0 ||
           (is_link && (strcmp(folded, ".gitmodules") == 0 || is_short_gitmodules(folded))) ||
           (separator && git_refuses_path(separator + 1, is_link));
}
