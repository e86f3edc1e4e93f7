/* From a job to what the step server is sent. */
#include <string.h>

#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"
#include "run/job/process.h"
#include "run/live/live_link.h"
#include "sandbox/jail/jail.h"

/* Any other interpreter, such as Deno or Ruby, is started for each step, like a command. */
static enum step_language language_of(const struct job *job)
{
    const struct runtime *runtime = job->authority->runtime;
    if (!job->request.entrypoint || runtime->command.count == 0)
        return STEP_COMMAND;
    const char *program = path_basename(runtime->command.items[0]);
    if (runtime_is_python(runtime))
        return STEP_PYTHON;
    if (starts_with(program, "node"))
        return STEP_JAVASCRIPT;
    return interpreter_language(program) == LINT_SHELL ? STEP_SHELL : STEP_COMMAND;
}

struct step_program live_step_program(const struct live_link *link)
{
    const struct job *job = link->job;
    const struct request *request = &job->request;
    const struct runtime *runtime = job->authority->runtime;
    const bool is_local = link->backend.highest_tier == TIER_LOCAL;
    const struct strings argv =
        is_local ? process_arguments(job, link->planned->runtime) : process_image_arguments(job);
    const int64_t cpu_count = process_cpu_count(&request->limits, link->base.host_cpus);
    struct step_program program = {
        .language = language_of(job),
        .number = link->session.step_number,
        .args = argv,
        .env = process_environment(job, link->planned->search_path, JAIL_HOME, cpu_count),
        .removals = job->removals,
        .files = request->files,
        .inputs = request->inputs,
        .standard_input =
            job->resources.stdin_file.len > 0 ? job->resources.stdin_file : request->standard_input,
    };
    if (program.language == STEP_COMMAND)
        return program;

    const size_t words = (is_local ? runtime->command : runtime->image_command).count;
    for (size_t i = 0; i < words; i++)
        strings_add(job->pool, &program.interpreter, argv.items[i]);
    program.args = request->args;
    program.entrypoint = request->entrypoint;
    program.files = (struct files){0};
    for (const struct file *file = request->files.items;
         file < request->files.items + request->files.count; file++) {
        if (is_inline_code(file) && strcmp(file->path, request->entrypoint) == 0) {
            program.code = file->content.data ? file->content : bytes_of("");
            program.entrypoint = NULL;
        } else {
            POOL_PUSH(job->pool, &program.files, *file);
        }
    }
    return program;
}
