/* What is to be taken out of a workspace once its program is dead. The side that holds the
 * workspace selects by it, and the runner checks what arrives against it again. */
#pragma once

#include "core/base/list.h"
#include "sandbox/workspace/baseline.h"

#define OUTPUT_DIR "out"

/* What a run leaves without meaning to deliver it: caches and installed packages, by any name in
 * the path. Nothing in out/ is one. */
bool is_byproduct(const char *path);
/* Neither a byproduct nor a dotfile. The latter may hold secrets, so it is only named. */
bool is_output(const char *path);
/* By what a tool has put in the directory `name` of `parent`, which is at `path`. */
bool is_byproduct_dir(int parent, const char *name, const char *path);

enum entry_kind {
    ENTRY_FILE = 1,
    ENTRY_DIR,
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

struct export_request {
    bool is_whole;         /* all of it, with its directories and the text of its links */
    struct strings paths;  /* otherwise what these globs match, or have in a directory */
    struct strings except; /* but not these paths, which are sorted */
    int64_t max_bytes;     /* of all content, by its apparent size */
    int64_t max_count;
    enum selection select; /* 0: all */
    struct baseline baseline;
    /* A plain file that the change tracker finds as it was at its mark is left out. From a whole
     * workspace, such a file and one that is in the baseline come as WITHHELD_UNCHANGED. */
    bool only_changes;
};

bool export_wants_changes(const struct export_request *request);
/* Whether `path` comes before all that is not in out/, so that scratch files cannot crowd it out.
 */
bool export_puts_first(const struct export_request *request, const char *path);
/* Whether one glob selects it. */
bool glob_selects(const char *glob, const char *path, enum entry_kind kind);
/* By its path and kind alone. */
bool export_selects(const struct export_request *request, const char *path, enum entry_kind kind);
/* Whether it could select anything in `dir`. */
bool export_leads_into(const struct export_request *request, const char *dir);
/* Whether entries of that kind are handed over, and not only listed. */
bool export_takes(const struct export_request *request, enum entry_kind kind);
