#include "cli/request_flags.h"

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
        {"arch", "amd64|arm64", "run in a pod on such a node", .choice = &request->arch,
         .choices = NAMES(arch_names)},
        {"gpus", "N", "run in a pod with N GPUs", .quantity = &request->gpus, .range = &gpus_range},
    };
    cli_add(cli, authority, LEN(authority));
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
    PREFER(arch);
    PREFER(gpus);
}
