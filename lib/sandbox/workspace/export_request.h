/* What is to be taken out of a workspace once its program is dead. The side that holds the
 * workspace selects by it, and the runner checks what arrives against it again. */
#pragma once

#include "core/base/list.h"
#include "sandbox/workspace/baseline.h"
#include "sandbox/workspace/byproduct.h"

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

/* Which of the files that the globs match. */
enum selection {
    SELECT_ALL = 1,
    SELECT_CHANGED, /* those that are not in the baseline */
    SELECT_OUTPUTS, /* the same, less byproducts */
    SELECT_END,
};

struct harvest_order {
    bool is_whole;         /* all of it, with its folders and the text of its links */
    struct strings paths;  /* otherwise the files that these globs match, or that lie in a folder */
    struct strings except; /* but not these paths, which are sorted */
    int64_t max_bytes;     /* of all content, by its apparent size */
    int64_t max_count;
    enum selection select; /* 0: all */
    struct baseline baseline;
};

bool order_wants_changes(const struct harvest_order *order);
/* Whether `path` comes before all that is not in out/, so that scratch files cannot crowd it out.
 */
bool order_puts_first(const struct harvest_order *order, const char *path);
/* Whether one glob selects it. */
bool glob_selects(const char *glob, const char *path, enum entry_kind kind);
/* By its path and kind alone. */
bool order_selects(const struct harvest_order *order, const char *path, enum entry_kind kind);
/* Whether it could select anything in `folder`. */
bool order_leads_into(const struct harvest_order *order, const char *folder);
/* Whether entries of that kind are handed over, and not only listed. */
bool order_takes(const struct harvest_order *order, enum entry_kind kind);
