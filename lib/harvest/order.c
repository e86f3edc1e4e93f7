#include "harvest/order.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

bool order_selects(const struct harvest_order *order, const char *path, enum entry_kind kind)
{
    if (order->is_whole)
        return true;
    for (size_t i = 0; kind != ENTRY_FOLDER && i < order->paths.count; i++) {
        const char *glob = order->paths.items[i];
        /* A link in the place of a folder that is named would otherwise hide it without a word. */
        if (path_matches(glob, path) || path_beneath(path, glob) ||
            (kind == ENTRY_LINK && path_beneath(glob, path)))
            return !sorted_strings_have(&order->except, path);
    }
    return false;
}

/* Matches as many components as `folder` has, or as `glob` has before its first **. */
static bool glob_leads_into(const char *glob, const char *folder)
{
    const char *end = glob;
    const char *folder_end = folder;
    for (; *folder_end && !starts_with(end, "**"); folder_end = strchrnul(folder_end + 1, '/')) {
        end = strchr(end, '/');
        if (!end++)
            return false;
    }
    AUTO_POOL struct pool pool = {0};
    return end == glob || path_matches(pool_strndup(&pool, glob, (size_t)(end - glob) - 1),
                                       pool_strndup(&pool, folder, (size_t)(folder_end - folder)));
}

bool order_leads_into(const struct harvest_order *order, const char *folder)
{
    for (size_t i = 0; i < order->paths.count; i++)
        if (path_beneath(folder, order->paths.items[i]) ||
            glob_leads_into(order->paths.items[i], folder))
            return true;
    return order->is_whole;
}

bool order_takes(const struct harvest_order *order, enum entry_kind kind)
{
    return kind == ENTRY_FILE || (order->is_whole && (kind == ENTRY_FOLDER || kind == ENTRY_LINK));
}
