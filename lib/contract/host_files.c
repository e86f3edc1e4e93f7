/* Reads the host's files that a command line names into its request. */
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "contract/flags.h"
#include "contract/manifest.h"
#include "tree/tree.h"

/* A path beneath the working folder keeps its shape. Another is named from `base`, if it lies
 * there, and otherwise by its last component. */
static const char *workspace_name(struct pool *pool, const char *host_path, const char *base)
{
    const char *name = host_path;
    struct error ignored;
    if (workspace_path_clean(pool, &name, &ignored))
        return name;
    name = base ? path_beneath(host_path, base) : NULL;
    return name && workspace_path_clean(pool, &name, &ignored) ? name : path_basename(host_path);
}

static bool load_file(struct pool *pool, const char *host_path, const char *name,
                      struct tree_tally *tally, struct files *out, struct error *err)
{
    return tree_read_file(pool, host_path, name, tally, out, err) &&
           workspace_path_clean(pool, &out->items[out->count - 1].path, err);
}

static bool load_input(struct pool *pool, const char *host_path, struct tree_tally *tally,
                       struct files *out, struct error *err)
{
    struct stat info;
    if (stat(host_path, &info) != 0 || !S_ISDIR(info.st_mode))
        return load_file(pool, host_path, workspace_name(pool, host_path, NULL), tally, out, err);

    size_t len = strlen(host_path);
    while (len > 1 && host_path[len - 1] == '/')
        len--;
    const char *name = workspace_name(pool, pool_strndup(pool, host_path, len), NULL);
    bool is_nameless = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    return tree_read_dir(pool, host_path, is_nameless ? "" : name, &(struct tree_filter){0}, tally,
                         out, err);
}

/* With --dir, a file that lies in the folder has the name it has there. */
static const char *name_in_dir(struct pool *pool, const char *host_path, const char *dir)
{
    const char *top = dir ? path_resolve(pool, dir) : NULL;
    const char *parent = top ? path_resolve(pool, path_dirname(pool, host_path)) : NULL;
    const char *inside = parent ? path_beneath(parent, top) : NULL;
    return inside ? path_join(pool, inside, path_basename(host_path)) : NULL;
}

static bool load_files(struct pool *pool, struct request_flags *flags,
                       const struct strings *operands, struct tree_tally *tally, struct error *err)
{
    struct request *request = &flags->request;
    const struct tree_filter filter = {true, flags->include, flags->exclude};
    if (flags->dir && !tree_read_dir(pool, flags->dir, "", &filter, tally, &request->files, err))
        return false;

    struct files named = {0};
    for (size_t i = 0; i < operands->count; i++) {
        const char *host_path = operands->items[i];
        const char *name = name_in_dir(pool, host_path, flags->dir);
        if (!name)
            name = workspace_name(pool, host_path, path_dirname(pool, operands->items[0]));
        if (!load_file(pool, host_path, name, tally, &named, err))
            return false;
    }
    request->first_operand = named.count > 0 ? named.items[0].path : NULL;
    manifest_merge(pool, &request->files, &named);
    return true;
}

bool request_flags_load(struct pool *pool, struct request_flags *flags,
                        const struct strings *operands, struct error *err)
{
    struct request *request = &flags->request;
    struct tree_tally tally = {0};
    if (!flags->dir && flags->include.count + flags->exclude.count > 0)
        return fail(err, REASON_BAD_INPUT, "--include and --exclude need --dir");
    request->has_dir = flags->dir != NULL;
    if (!load_files(pool, flags, operands, &tally, err))
        return false;
    for (size_t i = 0; i < flags->inputs.count; i++)
        if (!load_input(pool, flags->inputs.items[i], &tally, &request->inputs, err))
            return fail_in(err, "--input");
    /* An input that --dir took too is an input. */
    if (flags->dir)
        manifest_remove(pool, &request->files, &request->inputs);

    if (flags->stdin_path) {
        const char *path = strcmp(flags->stdin_path, "-") == 0 ? "/dev/stdin" : flags->stdin_path;
        struct files read = {0};
        if (!tree_read_file(pool, path, "stdin", &tally, &read, err))
            return fail_in(err, "--stdin");
        request->standard_input = read.items[0].content;
    }
    if (flags->code)
        request->code = bytes_of(flags->code);
    /* Once here, and not for each request of a stream. */
    manifest_hash(&request->files);
    manifest_hash(&request->inputs);
    return true;
}
