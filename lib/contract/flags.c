#include "contract/flags.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "contract/manifest.h"
#include "tree/tree.h"

void request_flags_add(struct cli *cli, struct request_flags *flags)
{
    struct request *request = &flags->request;
    struct identity *who = &request->identity;
    const struct cli_option program[] = {
        {"code", "CODE", "the program itself", 'c', .text = &flags->code, .is_single = true},
        {"dir", "DIR", "take a folder, less what git ignores", .text = &flags->dir,
         .is_single = true},
        {"include", "PATTERN", "with --dir: take these although ignored", .list = &flags->include},
        {"exclude", "PATTERN", "with --dir: leave these out", .list = &flags->exclude},
        {"entrypoint", "PATH", "the file to run; default: the first", .text = &request->entrypoint},
        {"language", "NAME", "default: by extension, else python", .text = &request->language},
        {"input", "FILE", "read-only data, or a folder of it", .list = &flags->inputs},
        {"stdin", "FILE", "what the program reads", .text = &flags->stdin_path, .is_single = true},
        {"env", "K=V", "a variable for the program", .pairs = &request->env},
        {"id", "ID", "default: exec_ and a ULID", .text = &who->execution_id},
        {"tenant", "ID", "whose run this is; default: default", .text = &who->tenant_id},
        {"subject", "NAME", "who asks", .text = &who->subject},
        {"trace-id", "ID", "echoed in the result and the audit log", .text = &who->trace_id},
        {"label", "K=V", "echoed in the result", .pairs = &who->labels},
    };
    cli_add(cli, program, LEN(program));

    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        const struct limit_spec *spec = &limit_specs[i];
        const struct cli_option limit = {spec->flag, spec->value_name, spec->help,
                                         .quantity = &request->limits.of[i], .range = &spec->range};
        cli_add(cli, &limit, 1);
    }

    const struct cli_option authority[] = {
        {"capability", "NAME", "one that the policy defines", .list = &request->capabilities},
        {"effect", "read|write|delete|irreversible", "what it does outside its sandbox",
         .choice = &request->effect, .choices = NAMES(effect_names)},
        {"risk", "low|medium|high|critical", "the least that it gets", .choice = &request->risk,
         .choices = NAMES(risk_names)},
        {"install", "PKG", "a package from the policy's mirror", .list = &request->install},
        {"artifact", "GLOB", "export the files that match; default: out/**",
         .list = &request->artifacts.paths},
        {"artifact-type", "TYPE", "allow these types; default: text, image, pdf",
         .list = &request->artifacts.types},
        {"waive", "CLASS", "accept lint findings of this class", .list = &request->waive},
        {"session", "NAME", "start from, and keep, the workspace of that name",
         .text = &request->session},
        {"arch", "amd64|arm64", "run in a pod on such a node", .choice = &request->arch,
         .choices = NAMES(arch_names)},
        {"gpus", "N", "run in a pod with N GPUs", .quantity = &request->gpus, .range = &gpus_range},
    };
    cli_add(cli, authority, LEN(authority));
}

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

#define PREFER(field) (request->field = flags->field ? flags->field : request->field)
#define PREFER_LIST(field) (request->field = flags->field.count ? flags->field : request->field)

static void lay_program_over(struct pool *pool, struct request *request,
                             const struct request *flags)
{
    if (flags->code.data) {
        request->code = flags->code;
        request->entrypoint = NULL;
        request->command = (struct strings){0};
    }
    if (flags->standard_input.data)
        request->standard_input = flags->standard_input;
    if (flags->args.count > 0)
        request->has_proposed_args = false;
    PREFER(language);
    PREFER(entrypoint);
    PREFER(first_operand);
    PREFER_LIST(args);
    if (flags->args.count > 0 && request->command.count > 0) {
        request->command = flags->args;
        request->args = (struct strings){0};
    }
    manifest_merge(pool, &request->files, &flags->files);
    manifest_merge(pool, &request->inputs, &flags->inputs);
    pairs_set_all(pool, &request->env, &flags->env);
}

void request_lay_over(struct pool *pool, struct request *request, const struct request *flags)
{
    lay_program_over(pool, request, flags);
    PREFER(identity.execution_id);
    PREFER(identity.tenant_id);
    PREFER(identity.subject);
    PREFER(identity.trace_id);
    pairs_set_all(pool, &request->identity.labels, &flags->identity.labels);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        PREFER(limits.of[i]);
    PREFER_LIST(capabilities);
    PREFER(effect);
    PREFER(risk);
    PREFER_LIST(install);
    PREFER_LIST(artifacts.paths);
    PREFER_LIST(artifacts.types);
    PREFER_LIST(waive);
    PREFER(session);
    PREFER(arch);
    PREFER(gpus);
}
