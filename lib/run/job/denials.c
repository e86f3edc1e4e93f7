#include "run/job/denials.h"

#include <string.h>

#include "sandbox/jail/monitor.h"

static bool has_denial(const struct result *result, const char *field)
{
    for (size_t i = 0; i < result->denials.count; i++)
        if (strcmp(result->denials.items[i].field, field) == 0)
            return true;
    return false;
}

void denial_add(const struct job *job, enum limit limit)
{
    static const struct {
        const char *name;
        const char *what;
    } denials[LIMIT_COUNT] = {
        [LIMIT_PIDS] = {"pids", "processes and threads"},
        [LIMIT_OPEN_FILES] = {"open_files", "open files in one process"},
        [LIMIT_WORKSPACE_BYTES] = {"workspace", "of writable space"},
        [LIMIT_WORKSPACE_FILES] = {"workspace", "new files and directories"},
    };
    const struct limit_spec *spec = &limit_specs[limit];
    if (has_denial(job->result, spec->field))
        return;
    const char *detail = pool_printf(
        job->pool, "the program reached its limit of %s %s, which --%s raises",
        limit_format(&job->request.limits, limit).text, denials[limit].what, spec->flag);
    POOL_PUSH(job->pool, &job->result->denials,
              (struct denial){denials[limit].name, detail, spec->field});
}

static const char *describe_network_denial(unsigned denials)
{
    if (denials & DENIED_LOOKUP)
        return "the program looked up a host name, and has no network; --capability grants hosts "
               "that the policy lists";
    if (denials & DENIED_ROUTE)
        return "the program tried to reach an IP address, and has no route out; --capability "
               "grants hosts that the policy lists";
    if (denials & (DENIED_IP_SOCKET | DENIED_IP_PROBE | DENIED_UDP_PROBE))
        return "the program was refused an IP socket, as for looking up a host name: its pod has "
               "no network, and at most TCP to 127.0.0.1; --capability grants hosts that the "
               "policy lists, and all of loopback";
    return NULL;
}

void denials_add_monitored(const struct job *job, unsigned denials)
{
    /* These two need not have stopped anything. */
    if (result_status(job->result) != STATUS_FAILED)
        denials &= ~(unsigned)(DENIED_OPEN_FILES_PAIR | DENIED_IP_PROBE);
    if (result_status(job->result) != STATUS_FAILED && denials & USED_LOOPBACK)
        denials &= ~(unsigned)DENIED_UDP_PROBE;
    if (denials & (DENIED_OPEN_FILES | DENIED_OPEN_FILES_PAIR))
        denial_add(job, LIMIT_OPEN_FILES);
    const char *detail = describe_network_denial(denials);
    if (detail)
        POOL_PUSH(job->pool, &job->result->denials,
                  (struct denial){"network", detail, "capabilities"});
}

static void add_socket_hint(const struct job *job, struct bytes tail)
{
    static const char *const errors[] = {"ermission denied", "EACCES",       "name resolution",
                                         "EAI_AGAIN",        "resolve host", "connect to"};
    for (size_t i = 0; job->result->has_unseen_sockets && i < LEN(errors); i++) {
        if (!memmem(tail.data, tail.len, errors[i], strlen(errors[i])))
            continue;
        job_warn(job, "the program may have been refused an IP socket: this pod has none, even "
                      "for loopback; use a Unix socket, or a --capability with a network, which "
                      "brings loopback too");
        job->result->has_unseen_sockets = false; /* once, for both outputs */
    }
}

void ending_add_hints(const struct job *job, struct bytes output)
{
    enum { TAIL_BYTES = 8192 };
    /* Without the first letter, which Go, Node and Python put in lower case. */
    static const struct {
        const char *error;
        enum limit limit;
    } hints[] = {
        {"Too many open files", LIMIT_OPEN_FILES},
        {"No file descriptors available", LIMIT_OPEN_FILES}, /* musl */
        {"No space left on device", LIMIT_WORKSPACE_BYTES},
        {"JavaScript heap out of memory", LIMIT_MEMORY},
        {"OutOfMemoryError: Java heap space", LIMIT_MEMORY},
        {"Can't start new thread", LIMIT_PIDS},
        {"Cannot fork", LIMIT_PIDS},
        {"Resource temporarily unavailable", LIMIT_PIDS},
    };
    struct result *result = job->result;
    if (result_status(result) != STATUS_FAILED || result->denials.count > 0 || output.len == 0)
        return;
    const size_t len = MIN(output.len, TAIL_BYTES);
    add_socket_hint(job, (struct bytes){output.data + output.len - len, len});
    for (size_t i = 0; i < LEN(hints); i++) {
        const char *error = hints[i].error;
        if (!memmem(output.data + output.len - len, len, error + 1, strlen(error + 1)))
            continue;
        const struct limit_spec *spec = &limit_specs[hints[i].limit];
        const char *warning = pool_printf(
            job->pool,
            "the output says \"%s\", so the program may have reached its limit of %s (%s, --%s)",
            error, limit_format(&job->request.limits, hints[i].limit).text, spec->field,
            spec->flag);
        job_warn(job, warning);
    }
}
