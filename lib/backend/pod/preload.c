/* The last step of a warm pod for Python: its agent starts that, with any modules to preload. */
#include <string.h>
#include <sys/wait.h>

#include "backend/pod/sandbox.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "run/job/preload_command.h"
#include "run/job/process.h"
#include "sandbox/jail/preload/preload.h"

enum { IMPORT_SECONDS = 60 };

#define EXTENSION(arch, bytes) [ARCH_##arch] = {bytes, sizeof(bytes) - 1},

static const struct bytes libraries[ARCH_END] = {
    {0},
#include "preload_libraries.inc"
};

static bool has_modules(const struct pod_sandbox *sandbox)
{
    return sandbox->base.spec.authority.runtime->preload.count > 0;
}

/* Without modules, it is not worth a second proof of the network's boundary. */
bool preload_is_wanted(const struct pod_sandbox *sandbox)
{
    const struct authority *authority = &sandbox->base.spec.authority;
    return sandbox->base.is_warm &&
           (has_modules(sandbox) ||
            (runtime_is_python(authority->runtime) && !needs_boundary(authority) &&
             !sandbox->backend->has_python_failed));
}

void preload_note_failure(const struct pod_sandbox *sandbox)
{
    if (sandbox->starts_python && !has_modules(sandbox))
        sandbox->backend->has_python_failed = true;
}

struct sandbox_spec preload_enlarge(const struct pod_sandbox *sandbox)
{
    const size_t sizes[] = {libraries[sandbox->base.arch].len, sizeof PRELOAD_SCRIPT};
    struct sandbox_spec spec = sandbox->base.spec;
    for (size_t i = 0; sandbox->starts_python && i < LEN(sizes); i++) {
        spec.room.file_bytes += ((int64_t)sizes[i] + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        spec.room.file_count++;
    }
    return spec;
}

static void start_imports(struct pod_sandbox *sandbox)
{
    struct sandbox *base = &sandbox->base;
    const struct runtime *runtime = base->spec.authority.runtime;
    const struct limits *limits = &base->spec.limits;
    const struct preload_host host = {
        .command = runtime->image_command,
        .library = libraries[base->arch],
        .path = delivery_search_path(base->pool, runtime),
        .cpu_count = process_cpu_count(limits, sandbox->connection.hello.cpu_count),
    };
    const struct preload_command command = preload_command_for(base, &host);
    delivery_add_home_files(sandbox, &command.home_files, &sandbox->preloaded_files);
    const struct pod_program program = {
        &sandbox->preloaded_files,
        &(struct files){0},
        command.argv,
        command.env,
        {.run_ms = INT64_C(1000) * IMPORT_SECONDS,
         .pids = limits->of[LIMIT_PIDS],
         .open_files = limits->of[LIMIT_OPEN_FILES],
         .has_ip_sockets = needs_boundary(&base->spec.authority)},
    };
    connection_preload(&sandbox->connection, &program);
    sandbox->retry_ms = 0;
}

bool preload_advance(struct pod_sandbox *sandbox, bool *is_done, struct error *err)
{
    const enum preload_stage stage = sandbox->connection.preload;
    *is_done = !sandbox->starts_python || stage == PRELOAD_ANSWERED;
    if (*is_done || stage == PRELOAD_ASKED)
        return true;
    /* The modules get the program's IP sockets, so the proof comes first. A run repeats it. */
    const bool must_prove =
        needs_proof(sandbox->base.spec.authority.policy, &sandbox->base.spec.authority);
    if (must_prove && !boundary_advance(sandbox, err))
        return false;
    if (must_prove && !sandbox->boundary.is_proven)
        return true;
    sandbox->boundary = (struct boundary){0};
    start_imports(sandbox);
    return true;
}

static void add_ending(struct buf *out, int wait_status, const char *last_line)
{
    if (strstr(last_line, "No module named '_sbx_preload'"))
        buf_add_text(out, "Python does not heed LD_PRELOAD; use a CPython that is not static");
    else if (WIFSIGNALED(wait_status))
        buf_printf(out, "Python was killed by signal %d", WTERMSIG(wait_status));
    else if (WEXITSTATUS(wait_status) != 1 || !*last_line)
        buf_printf(out, "Python exited with code %d", WEXITSTATUS(wait_status));
    else
        text_add_excerpt(out, last_line, strlen(last_line));
}

static void add_fault(struct buf *out, const struct agent_connection *connection,
                      enum preload_fault fault)
{
    switch (fault) {
    case PRELOAD_TIMED_OUT:
        buf_printf(out, "the imports did not end within %d s", IMPORT_SECONDS);
        break;
    case PRELOAD_OUT_OF_MEMORY:
        buf_add_text(out, "the imports need more memory than the pod has");
        break;
    case PRELOAD_TOO_MUCH_OUTPUT:
        buf_printf(out, "the imports printed more than %s",
                   size_format_rounded(WIRE_PRELOAD_OUTPUT_MAX).text);
        break;
    case PRELOAD_WROTE_WORKSPACE:
        buf_add_text(out, "an import wrote to the working directory, which is the run's");
        break;
    default:
        add_ending(out, (int)connection->preload_failure.wait_status, connection->failure_text);
    }
}

void preload_explain_failure(struct pod_sandbox *sandbox, struct error *err)
{
    const struct agent_connection *connection = &sandbox->connection;
    enum preload_fault fault = (enum preload_fault)connection->preload_failure.fault;
    if (!fault) {
        outcome_explain_loss(sandbox, connection->stream_end, err);
        if (err->reason != REASON_MEMORY)
            return;
        fault = PRELOAD_OUT_OF_MEMORY; /* cgroup v2 kills the agent too */
    }
    AUTO_BUF struct buf why = {0};
    add_fault(&why, connection, fault);
    /* Only the last says that no pod of this image would do better. */
    const enum reason reason = fault == PRELOAD_OUT_OF_MEMORY            ? REASON_MEMORY
                               : connection->preload == PRELOAD_ANSWERED ? REASON_RUNNER_LOST
                                                                         : REASON_RUNTIME_MISSING;
    error_set(err, reason, "%.700s (in the image %.200s)%s", buf_text(&why), sandbox->spec.image,
              has_modules(sandbox) ? "" : "; later ones start Python only with its program");
}
