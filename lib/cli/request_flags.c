#include "cli/request_flags.h"

#include <string.h>
#include <sys/stat.h>

#include "contract/source/symlinks.h"
#include "contract/source/tree.h"
#include "core/base/path.h"
#include "core/base/text.h"

void request_flags_add(struct cli *cli, struct request_flags *flags)
{
    struct request *request = &flags->request;
    struct identity *who = &request->identity;
    const struct cli_option program[] = {
        {"code", "CODE", "the program itself", 'c', .text = &flags->code, .is_single = true},
        {"dir", "DIR", "take a directory, less what git ignores", .text = &flags->dir,
         .is_single = true},
        {"include", "PATTERN", "with --dir: take these although ignored", .list = &flags->include},
        {"exclude", "PATTERN", "with --dir: leave these out", .list = &flags->exclude},
        {"entrypoint", "PATH", "the file to run; default: the first", .text = &request->entrypoint},
        {"language", "NAME", "default: by extension, else python", .text = &request->language},
        {"input", "FILE", "read-only data, or a directory of it", .list = &flags->inputs},
        {"stdin", "FILE", "what the program reads", .text = &flags->stdin_path, .is_single = true},
        {"env", "K=V", "a variable for the program", .pairs = &request->env},
        {"id", "ID", "default: exec_ and a ULID", .text = &who->execution_id},
        {"tenant", "ID", "whose run this is; default: default", .text = &who->tenant_id},
        {"subject", "NAME", "who asks", .text = &who->subject},
        {"trace-id", "ID", "echoed in the result and the audit log", .text = &who->trace_id},
        {"traceparent", "VALUE", "the caller's W3C trace context", .text = &who->traceparent},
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
        {"truncate-output", NULL, "cut output past the limit in the middle, and go on",
         .flag = &request->truncates_output},
        {"capability", "NAME", "one that the policy defines", .list = &request->capabilities},
        {"effect", "read|write|delete|irreversible", "what it does outside its sandbox",
         .choice = &request->effect, .choices = NAMES(effect_names)},
        {"risk", "low|medium|high|critical", "the least that it gets", .choice = &request->risk,
         .choices = NAMES(risk_names)},
        {"install", "PKG", "a package from the policy's mirror", .list = &request->install},
        {"artifact", "GLOB", "export these; default: all it makes, with --dir out/**",
         .list = &request->artifacts.paths},
        {"artifact-type", "[+]TYPE", "allow only these types, or with + these too",
         .list = &request->artifacts.types},
        {"artifact-count", "N", "export at most N files; default: 100",
         .quantity = &request->artifacts.max_count, .range = &artifact_count_range},
        {"artifact-bytes", "SIZE", "and this much in all; default: 64Mi",
         .quantity = &request->artifacts.max_bytes, .range = &artifact_bytes_range},
        {"waive", "CLASS", "accept lint findings of this class, or of all",
         .list = &request->waive},
        {"session", "NAME", "start from, and keep, the workspace of that name",
         .text = &request->session},
        {"live", NULL, "with --session: keep variables and processes too",
         .flag = &request->is_live},
        {"from-session", "NAME", "start from that workspace, and keep nothing",
         .text = &request->from_session},
        {"arch", "amd64|arm64", "run in a pod on such a node", .choice = &request->arch,
         .choices = NAMES(arch_names)},
        {"gpus", "N", "run in a pod with N GPUs", .quantity = &request->gpus, .range = &gpus_range},
    };
    cli_add(cli, authority, LEN(authority));
}

/* A path beneath the working directory keeps its shape. Another is named from `base`, if it lies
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

/* With --dir, a file that lies in the directory has the name it has there. */
static const char *name_in_dir(struct pool *pool, const char *host_path, const char *dir)
{
    const char *top = dir ? path_resolve(pool, dir) : NULL;
    const char *parent = top ? path_resolve(pool, path_dirname(pool, host_path)) : NULL;
    const char *inside = parent ? path_beneath(parent, top) : NULL;
    return inside ? path_join(pool, inside, path_basename(host_path)) : NULL;
}

/* Another selection from a directory is another source, so that a session does not take what it
 * lacks for deleted. */
static const char *source_name(struct pool *pool, const struct request_flags *flags)
{
    enum { HEX_DIGITS = 16 };
    const char *real = path_resolve(pool, flags->dir);
    AUTO_BUF struct buf text = {0};
    buf_add_text(&text, real ? real : flags->dir);
    for (size_t i = 0; i < flags->include.count; i++)
        buf_printf(&text, "%c+%s", '\0', flags->include.items[i]);
    for (size_t i = 0; i < flags->exclude.count; i++)
        buf_printf(&text, "%c-%s", '\0', flags->exclude.items[i]);
    return pool_strndup(pool, sha256_of(buf_bytes(&text)).hex, HEX_DIGITS);
}

static bool load_dir(struct pool *pool, struct request_flags *flags, struct tree_tally *tally,
                     struct error *err)
{
    struct files *files = &flags->request.files;
    const struct tree_filter filter = {true, flags->include, flags->exclude};
    if (!tree_read_dir(pool, flags->dir, "", &filter, tally, files, err))
        return false;
    const char *source = source_name(pool, flags);
    for (size_t i = 0; i < files->count; i++)
        files->items[i].source = source;
    return true;
}

static bool load_files(struct pool *pool, struct request_flags *flags,
                       const struct strings *operands, struct tree_tally *tally, struct error *err)
{
    struct request *request = &flags->request;
    if (flags->dir && !load_dir(pool, flags, tally, err))
        return false;

    struct files named = {0};
    for (size_t i = 0; i < operands->count; i++) {
        const char *host_path = operands->items[i];
        const char *name = name_in_dir(pool, host_path, flags->dir);
        if (!name || !manifest_find(&request->files, name)) {
            if (!name)
                name = workspace_name(pool, host_path, path_dirname(pool, operands->items[0]));
            if (!load_file(pool, host_path, name, tally, &named, err))
                return false;
            name = named.items[named.count - 1].path;
        }
        if (i == 0)
            request->first_operand = name;
    }
    manifest_merge(pool, &request->files, &named);
    return true;
}

/* Nothing may lie beneath a link, so an input that is named through one goes where that leads. */
static void place_inputs(struct pool *pool, struct request *request)
{
    struct symlinks links = symlinks_of(pool, &request->files);
    for (size_t i = 0; links.sorted.count > 0 && i < request->inputs.count; i++) {
        struct file *input = &request->inputs.items[i];
        const char *name = path_basename(input->path);
        const size_t len =
            input->kind == FILE_DIR ? strlen(input->path) : (size_t)(name - input->path);
        const char *real = symlinks_resolve(pool, &links, pool_strndup(pool, input->path, len));
        const char *path = real ? path_join(pool, real, input->path + len) : NULL;
        if (path && workspace_path_clean(pool, &path, &(struct error){0}))
            input->path = path;
    }
    manifest_remove(pool, &request->files, &request->inputs);
}

/* One line that names the first few of `paths`, but for those that went in another way. */
static void say_names(const struct pairs *paths, const struct files *given, const char *before,
                      const char *after)
{
    enum { NAMED_MAX = 10 };
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    struct strings names = {0};
    for (size_t i = 0; i < paths->count; i++)
        if (!sorted_files_find(given, paths->items[i].name))
            strings_add(&pool, &names, paths->items[i].value);
    text_add_names(&text, &names, NAMED_MAX);
    if (names.count > 0)
        tool_say("%s: %s; %s", before, buf_text(&text), after);
}

static void say_left_out(const struct request *request, const struct tree_tally *tally)
{
    AUTO_POOL struct pool pool = {0};
    const struct files none = {0};
    const struct files given = tally->credentials.count > 0
                                   ? files_sorted(&pool, &request->files, &request->inputs)
                                   : none;
    say_names(&tally->credentials, &given, "--input left out what may hold credentials",
              "to pass one, name it with an --input of its own");
    say_names(&tally->dangling_links, &none, "these links lead to something that is left out",
              "take that with --include or --input");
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
        place_inputs(pool, request);

    if (flags->stdin_path) {
        const char *path = strcmp(flags->stdin_path, "-") == 0 ? "/dev/stdin" : flags->stdin_path;
        struct files read = {0};
        if (!tree_read_file(pool, path, "stdin", &tally, &read, err))
            return fail_in(err, "--stdin");
        request->standard_input = read.items[0].content;
    }
    say_left_out(request, &tally);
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
    PREFER(has_dir);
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
    PREFER(identity.traceparent);
    pairs_set_all(pool, &request->identity.labels, &flags->identity.labels);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        PREFER(limits.of[i]);
    PREFER_LIST(capabilities);
    PREFER(effect);
    PREFER(risk);
    PREFER_LIST(install);
    artifact_rules_lay_over(pool, &request->artifacts, &flags->artifacts, flags->has_dir);
    PREFER_LIST(waive);
    PREFER(session);
    PREFER(is_live);
    PREFER(from_session);
    PREFER(truncates_output);
    PREFER(arch);
    PREFER(gpus);
}
