#include "sandbox/workspace/export_request.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

bool export_wants_changes(const struct export_request *request)
{
    return request->select > SELECT_ALL;
}

bool export_puts_first(const struct export_request *request, const char *path)
{
    return export_wants_changes(request) && path_beneath(path, OUTPUT_DIR);
}

bool glob_selects(const char *glob, const char *path, enum entry_kind kind)
{
    /* A link in the place of a directory that is named would otherwise hide it without a word. */
    return path_matches(glob, path) || path_beneath(path, glob) ||
           (kind == ENTRY_LINK && path_beneath(glob, path));
}

bool export_selects(const struct export_request *request, const char *path, enum entry_kind kind)
{
    if (request->is_whole)
        return true;
    if (kind == ENTRY_DIR || (request->select == SELECT_OUTPUTS && !is_output(path)))
        return false;
    for (size_t i = 0; i < request->paths.count; i++)
        if (glob_selects(request->paths.items[i], path, kind))
            return !sorted_strings_have(&request->except, path);
    return false;
}

/* Matches as many components as `dir` has, or as `glob` has before its first **. */
static bool glob_leads_into(const char *glob, const char *dir)
{
    const char *end = glob;
    const char *dir_end = dir;
    for (; *dir_end && !starts_with(end, "**"); dir_end = strchrnul(dir_end + 1, '/')) {
        end = strchr(end, '/');
        if (!end++)
            return false;
    }
    AUTO_POOL struct pool pool = {0};
    return end == glob || path_matches(pool_strndup(&pool, glob, (size_t)(end - glob) - 1),
                                       pool_strndup(&pool, dir, (size_t)(dir_end - dir)));
}

bool export_leads_into(const struct export_request *request, const char *dir)
{
    if (request->select == SELECT_OUTPUTS && !is_output(dir))
        return false;
    for (size_t i = 0; i < request->paths.count; i++)
        if (path_beneath(dir, request->paths.items[i]) ||
            glob_leads_into(request->paths.items[i], dir))
            return true;
    return request->is_whole;
}

bool export_takes(const struct export_request *request, enum entry_kind kind)
{
    return kind == ENTRY_FILE || (request->is_whole && (kind == ENTRY_DIR || kind == ENTRY_LINK));
}
