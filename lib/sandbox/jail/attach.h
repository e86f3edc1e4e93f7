/* A further process in a sandbox, for sbx-attach. Process 1 forks a supervisor for it, which has
 * one stream socket to the runner. The supervisor starts the command, carries its standard streams,
 * and kills it with all of its descendants when the socket ends. So neither the command nor the
 * program ever holds a descriptor of the operator's.
 *
 * A frame on that socket is a struct attach_head and its payload:
 *
 *   runner       START   INPUT..., INPUT_END, RESIZE...
 *   supervisor           INPUT_TAKEN..., STDOUT..., STDERR...   EXITED or FAILED
 *
 * An INPUT waits for the last one's INPUT_TAKEN, so that the end of the socket is always seen. */
#pragma once

#include "sandbox/jail/jail.h"

enum {
    ATTACH_MEMORY_BYTES = 256 * 1024 * 1024,
    ATTACH_TASKS = 32,
    ATTACH_CPU_MILLIS = 1000,
    ATTACH_OPEN_FILES = 1024,
    /* How long a command that has made the program exit is given to exit too. */
    ATTACH_GRACE_MS = 200,
};

enum { ATTACH_PAYLOAD_MAX = 64 * 1024, ATTACH_WORDS_MAX = 8192 };

enum attach_frame_type {
    ATTACH_START = 1, /* struct attach_start, then its arguments and variables, each with a NUL */
    ATTACH_INPUT,
    ATTACH_INPUT_END,
    ATTACH_RESIZE, /* struct attach_size */
    ATTACH_INPUT_TAKEN,
    ATTACH_STDOUT,
    ATTACH_STDERR,
    ATTACH_EXITED, /* an int32_t: the wait status */
    ATTACH_FAILED, /* struct jail_report */

    /* Only from a runner to sbx-attach, which sends and gets the frames of the streams too. */
    ATTACH_ACCEPTED,
    ATTACH_NOTICE,   /* a sentence */
    ATTACH_REDIRECT, /* the id of the step to attach to instead */
    ATTACH_END,      /* an int32_t, the exit code, and perhaps a sentence */
};

struct attach_head {
    uint32_t type;
    uint32_t len;
};

struct attach_size {
    uint16_t rows;
    uint16_t columns;
};

struct attach_start {
    uint32_t is_file; /* the one argument is a file in the workspace, which comes as STDOUT */
    uint32_t has_terminal;
    struct attach_size size;
    uint32_t argument_count;
    uint32_t variable_count;
};

#define JAIL_STEP_SEPARATE "keep the program away from a command"
#define JAIL_STEP_TERMINAL "open a pty"
#define JAIL_STEP_READ "read"

/* After JAIL_STARTED. `channel` is the supervisor's end, and `cgroups` are for the command. False
 * with errno. */
MUST_USE bool jail_attach(const struct jail *jail, int channel, const struct jail_cgroups *cgroups);
/* For a run with a `keep_ms`: has init kill the program, which it answers with JAIL_KEPT. From then
 * on the jail outlives the thread that made it. */
void jail_keep(const struct jail *jail);

/* A pty's master, which does not block, and its slave. False with errno. */
MUST_USE bool attach_open_terminal(int terminal[2]);
/* For the agent's child. `terminal` is one that the program cannot open. */
_Noreturn void jail_attach_in_pod(const struct jail_spec *spec, int channel, const int terminal[2]);

/* attach_processes.c. Nothing there allocates. */
/* Whether it is a supervisor or one of its descendants. The program cannot pass for either. */
bool process_is_attached(int proc_fd, pid_t process);
/* Both are of the caller's descendants. */
int64_t descendants_resident_bytes(int proc_fd);
void descendants_kill(int proc_fd);
