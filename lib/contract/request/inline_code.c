#include "contract/request/inline_code.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

#define HASHED_PREFIX "inline_"
enum { HASH_LEN = 8 };

/* At any depth, since a search path may lead to it, and as a directory, which is a package. */
static bool has_main(const struct files *files, const char *name)
{
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i].path;
        if (strcmp(path_basename(path), name) == 0 || path_beneath(path, name) ||
            path_beneath(path, "main"))
            return true;
    }
    return false;
}

static bool may_be_users(const struct request *request, const char *name)
{
    if (request->entrypoint) /* it imports the code by this name, so only a clash changes it */
        return manifest_find(&request->files, name) || manifest_find(&request->inputs, name);
    /* Code that says the name means another file, which it may be about to write. */
    return request->session || request->has_dir ||
           memmem(request->code.data, request->code.len, name, strlen(name)) ||
           has_main(&request->files, name) || has_main(&request->inputs, name);
}

const char *inline_code_name(struct pool *pool, const struct request *request,
                             const struct runtime *runtime)
{
    const char *extension = runtime->extensions.count > 0 ? runtime->extensions.items[0] : "";
    const char *name = pool_printf(pool, "main%s", extension);
    if (!may_be_users(request, name))
        return name;
    /* A shell's ls and * should not find it. Python needs a name that it can import. */
    const bool is_hidden = runtime->front_end == LINT_SHELL;
    return pool_printf(pool, "%s" HASHED_PREFIX "%.*s%s", is_hidden ? "." : "", HASH_LEN,
                       sha256_of(request->code).hex, extension);
}

bool is_inline_code(const struct file *file)
{
    const char *name = file->path + (*file->path == '.');
    return starts_with(name, HASHED_PREFIX) && !strchr(name, '/') &&
           strncmp(name + strlen(HASHED_PREFIX), sha256_of(file->content).hex, HASH_LEN) == 0;
}
