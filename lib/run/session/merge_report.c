#include "run/session/merge_report.h"

#include "core/base/text.h"

static void warn_of(struct pool *pool, struct strings paths, const char *what,
                    struct strings *warnings)
{
    enum { NAMED_MAX = 20 };
    if (paths.count == 0)
        return;
    strings_sort(&paths);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "session: %s: ", what);
    text_add_names(&text, &paths, NAMED_MAX);
    strings_add(pool, warnings, buf_keep(&text, pool).data);
}

void merge_report(struct pool *pool, const struct merge *merge, struct strings *warnings)
{
    if (merge->conflict_dir)
        warn_of(pool, merge->conflicts,
                pool_printf(pool,
                            "this step's files conflict with what the session had changed, whose "
                            "versions were moved to %s/",
                            merge->conflict_dir),
                warnings);
    warn_of(pool, merge->revived, "deleted in the session but changed on the host, and so put back",
            warnings);
    warn_of(pool, merge->deleted, "deleted on the host, and so in the session too", warnings);
    warn_of(pool, merge->orphaned, "deleted on the host but changed in the session, and so kept",
            warnings);
    if (merge->has_edited_entrypoint)
        strings_add(pool, warnings,
                    "session: an earlier step changed the entrypoint, and that version runs");
}
