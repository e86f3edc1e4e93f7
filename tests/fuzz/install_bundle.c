/* What an installer sends back. */
#include <string.h>

#include "core/base/path.h"
#include "documents.h"
#include "run/install/bundle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct mirror mirror = {ECOSYSTEM_NPM, .max_bytes = KIB};
    strings_add(&pool, &mirror.allow, "a*");
    struct bundle bundle;
    struct error err;
    if (!bundle_open(&pool, (struct bytes){(const char *)data, len}, &mirror, &bundle, &err))
        return 0;
    const struct files files = bundle.files;
    const struct installed_list installed = bundle.installed;
    for (size_t i = 0; i < files.count; i++) {
        const struct file *file = &files.items[i];
        require(path_beneath(file->path, "node_modules") && !strstr(file->path, "/../"),
                "a file stays in the packages' directory");
        require(file->content.data + file->content.len <= (const char *)data + len,
                "its content lies within the bundle");
        for (size_t other = 0; other < files.count; other++)
            require(other == i || !path_beneath(files.items[other].path, file->path),
                    "no file is in another's way");
    }
    for (size_t i = 0; i < installed.count; i++)
        require(*installed.items[i].name == 'a', "every package is allowed");
    return 0;
}
