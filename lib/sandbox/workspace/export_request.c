#include "sandbox/workspace/export_request.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

bool order_wants_changes(const struct harvest_order *order)
{
    return order->select > SELECT_ALL;
}

bool order_puts_first(const struct harvest_order *order, const char *path)
{
    return order_wants_changes(order) && path_beneath(path, OUTPUT_FOLDER);
}

bool glob_selects(const char *glob, const char *path, enum entry_kind kind)
{
    /* A link in the place of a folder that is named would otherwise hide it without a word. */
    return path_matches(glob, path) || path_beneath(path, glob) ||
           (kind == ENTRY_LINK && path_beneath(glob, path));
}

bool order_selects(const struct harvest_order *order, const char *path, enum entry_kind kind)
{
    if (order->is_whole)
        return true;
    if (kind == ENTRY_FOLDER || (order->select == SELECT_OUTPUTS && !is_output(path)))
        return false;
    for (size_t i = 0; i < order->paths.count; i++)
        if (glob_selects(order->paths.items[i], path, kind))
            return !sorted_strings_have(&order->except, path);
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
    if (order->select == SELECT_OUTPUTS && !is_output(folder))
        return false;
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
