/* What is to be taken out of a workspace once its program is dead. The side that holds the
 * workspace selects by it, and the runner checks what arrives against it again. */
#pragma once

#include "base/list.h"

enum entry_kind {
    ENTRY_FILE = 1,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_HARD_LINK, /* a file with other names; in a whole workspace it is a plain file */
    ENTRY_FIFO,
    ENTRY_SOCKET,
    ENTRY_DEVICE,
    ENTRY_KIND_END,
};

struct harvest_order {
    bool is_whole;         /* all of it, with its folders and the text of its links */
    struct strings paths;  /* otherwise the files that these globs match, or that lie in a folder */
    struct strings except; /* but not these paths, which are sorted */
    int64_t max_bytes;     /* of all content, by its apparent size */
    int64_t max_count;
};

bool order_selects(const struct harvest_order *order, const char *path, enum entry_kind kind);
/* Whether it could select anything in `folder`. */
bool order_leads_into(const struct harvest_order *order, const char *folder);
/* Whether entries of that kind are handed over, and not only listed. */
bool order_takes(const struct harvest_order *order, enum entry_kind kind);
