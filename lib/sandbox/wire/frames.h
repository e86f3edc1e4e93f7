/* What sbx-pod and sbx-agent say to each other. A frame is a type (16 bits), a channel (16), the
 * length of its payload (32) and the payload, all little-endian. A payload is the numbers of the
 * type's struct, 64 bits each, and then its text, where it has either.
 *
 *   agent     HELLO                              STARTED  DATA, USAGE...  USAGE END
 *   sbx-pod          FILE DATA... ARGUMENT...  START      DATA, [STOP]
 *
 * In a warm pod, a Python may import modules before that:
 *
 *   agent     HELLO                                   DONE or PRELOAD_FAILED
 *   sbx-pod          FILE DATA... ARGUMENT... PRELOAD
 *
 * After END come any number of exports, each on CHANNEL_ARCHIVE:
 *
 *   agent                                               DATA...        CLOSE or FAILED
 *   sbx-pod   BASELINE... EXCEPTION... GLOB... EXPORT   ACK..., [STOP]
 *
 * A live pod's program serves many steps, and is frozen between them. Exports come after IDLE then.
 * sbx-pod does not wait for DONE, so a step takes one round trip besides those of its own data:
 *
 *   agent                            DONE  DATA, USAGE...            USAGE IDLE        [DONE]
 *   sbx-pod   LISTEN... BEGIN_STEP         DATA...         END_STEP              [MARK]
 *
 * From STARTED on, and after KEEP, sbx-pod can open streams of a second tunnel, from CHANNEL_ATTACH
 * up. Each leads to a new supervisor of sandbox/jail/attach.h.
 *
 * Under gVisor the program can open the stream through /proc. There, and only there, the agent
 * sends KEY before HELLO, and sbx-pod answers with its own. Each later frame is followed by a tag.
 *
 * The pod knows nothing of its program before these frames. The agent stays until sbx-pod hangs up,
 * because Kubernetes drops the last output of a process that ends. */
#pragma once

#include "core/base/macros.h"

enum { WIRE_VERSION = 6 };

enum {
    FRAME_HEADER_BYTES = 8,
    FRAME_PAYLOAD_MAX = 256 * 1024,
    FRAME_CHUNK_BYTES = 64 * 1024,
    WIRE_ERRNO_MAX = 4095,
    WIRE_PROBE_MS = 1200, /* past the first retransmission */
    WIRE_HEARTBEAT_MS = 1000,
    WIRE_SILENCE_MS = 10000,        /* after which either side takes the other for gone */
    WIRE_IDLE_HEARTBEAT_MS = 10000, /* these two hold between the steps of a live pod */
    WIRE_IDLE_SILENCE_MS = 30000,
    WIRE_IDLE_CPU_MS = 20, /* a frozen program that has used more has woken itself */
};

/* Small enough for JSON, and to be added up. */
#define FRAME_NUMBER_MAX (INT64_C(1) << 52)

enum frame_type {
    /* Both ways. */
    FRAME_HEARTBEAT = 1,
    FRAME_DATA,    /* the next bytes of a channel */
    FRAME_ACK,     /* a number: how many more of them were passed on */
    FRAME_CLOSE,   /* there are no more */
    FRAME_RELEASE, /* see tunnel.h */
    FRAME_KEY,     /* 128 random bits, for the tags of the sender's later frames */

    /* To the agent. */
    FRAME_FILE = 0x100, /* struct wire_file and a path; its content follows on CHANNEL_FILE */
    FRAME_ARGUMENT,
    FRAME_VARIABLE, /* NAME=VALUE */
    FRAME_START,    /* struct wire_start; obeyed once */
    FRAME_STOP,
    FRAME_PROBE,   /* a port and an address, to connect to; not while a program runs */
    FRAME_PADDING, /* struct wire_padding; only before FRAME_START */
    FRAME_GLOB,    /* of the request's `paths` */
    FRAME_EXCEPTION,
    FRAME_EXPORT,   /* struct wire_export, which completes the request */
    FRAME_LISTEN,   /* struct ip_endpoint, to lead to the proxy; not while a program runs */
    FRAME_BASELINE, /* some of the request's `baseline`; see sandbox/workspace/baseline.h */
    FRAME_FREEZE,   /* no process of the program runs until FRAME_THAW */
    FRAME_THAW,
    FRAME_PRELOAD,    /* struct wire_start, for a Python of sandbox/jail/preload; obeyed once */
    FRAME_BEGIN_STEP, /* struct wire_step; only after FRAME_IDLE */
    FRAME_END_STEP,   /* ends the tunnel too, so no frame of that follows it or FRAME_IDLE */
    FRAME_MARK,       /* what the workspace holds is stored */
    FRAME_KEEP,       /* a number: for how many ms the agent stays; once, after FRAME_END */
    FRAME_SURPLUS,    /* struct wire_surplus; once, straight after FRAME_HELLO */

    /* From the agent. */
    FRAME_HELLO = 0x200, /* struct wire_hello */
    FRAME_STARTED,
    FRAME_FAILED, /* struct wire_failure and what could not be done; the program or step never ran
                   */
    FRAME_USAGE,  /* struct wire_usage */
    FRAME_END,    /* struct wire_end; no process is left, and all output was sent */
    FRAME_PROBED, /* a number: errno, or 0 if it connected */
    FRAME_OPEN,   /* struct ip_endpoint: a connection to it, on a free channel of the tunnel */
    FRAME_DONE,   /* the answer to PADDING, SURPLUS, FREEZE, THAW, PRELOAD, BEGIN_STEP and MARK */
    FRAME_PRELOAD_FAILED, /* struct wire_preload_failure and the last line of Python's stderr */
    FRAME_IDLE,           /* struct wire_idle; the program is frozen */
};

enum wire_channel {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_FILE,
    CHANNEL_ARCHIVE,
    CHANNEL_INPUT, /* of a FRAME_FILE that the program may not change */
    CHANNEL_TUNNEL = 0x100,
    CHANNEL_ATTACH = 0x200,
};

struct wire_hello {
    int64_t version;
    int64_t cpu_count;
    int64_t landlock_abi;
    int64_t memory_cgroup; /* the version of the cgroup whose limit the agent can see, or 0 */
    int64_t cpu_cgroup;
    int64_t has_task_limit; /* RLIMIT_NPROC holds */
    int64_t may_use_low_ports;
};

struct wire_padding {
    int64_t disk_bytes;
    int64_t other_bytes; /* of memory, which the disk's take up too */
};

/* For a pod whose limits admission has raised. */
struct wire_surplus {
    int64_t memory_bytes; /* to take up for good */
    int64_t cpu_millis;   /* to hold the program to; 0: the pod's own rate */
};

struct wire_file {
    int64_t mode;
    int64_t size;
    int64_t kind; /* enum file_kind; links come last, and their text is their content */
    int64_t is_stamped;
    int64_t modified_s;
    int64_t modified_ns;
};

struct wire_start {
    int64_t run_ms;
    int64_t cpu_ms; /* 0: no limit */
    int64_t pids;
    int64_t open_files;
    int64_t workspace_files;
    int64_t has_ip_sockets;
    int64_t has_stdin_file; /* it was sent as WIRE_STDIN_PATH */
    int64_t merges_output;
    int64_t is_live; /* the program is the step server, which does not count among `pids` */
};

struct wire_step {
    int64_t run_ms;
    int64_t cpu_ms;     /* 0: no limit */
    int64_t cpu_millis; /* 0: the pod's own rate */
    int64_t pids;
    int64_t workspace_files;
    int64_t has_ip_sockets;
    int64_t incoming_bytes; /* of the files that it is given */
    int64_t incoming_files;
    struct wire_padding padding; /* in place of the last step's */
};

/* What a frozen program holds. None of it is padding. */
struct wire_idle {
    int64_t has_changes;
    int64_t memory_bytes; /* that the kernel cannot take back, apart from the disk's */
    int64_t disk_bytes;
    int64_t disk_files;
    int64_t tasks;
    int64_t has_monitor; /* which can allow the IP sockets that the filter refuses */
};

#define WIRE_STDIN_PATH "/home/sandbox/.sbx-stdin"

struct wire_failure {
    int64_t error;
    int64_t is_execve;
};

#define WIRE_PRELOAD_OUTPUT_MAX MIB

enum preload_fault {
    PRELOAD_NO_FAULT,
    PRELOAD_ENDED, /* with `wait_status` */
    PRELOAD_TIMED_OUT,
    PRELOAD_OUT_OF_MEMORY,
    PRELOAD_TOO_MUCH_OUTPUT,
    PRELOAD_WROTE_WORKSPACE,
    PRELOAD_FAULT_COUNT,
};

/* It can follow FRAME_DONE too, until FRAME_PADDING shows that a run has claimed the pod. */
struct wire_preload_failure {
    int64_t fault;
    int64_t wait_status;
};

enum wire_denial { DENIED_PIDS = 1, DENIED_BYTES = 2 };

struct wire_usage {
    int64_t cpu_ms;
    int64_t memory_peak_bytes;
    int64_t pids_peak;
    int64_t files_peak;
    int64_t denials;
};

enum wire_cause {
    CAUSE_NONE,
    CAUSE_EXITED,  /* the main process ended, with `wait_status` */
    CAUSE_STOPPED, /* by FRAME_STOP */
    CAUSE_WALL_CLOCK,
    CAUSE_CPU_TIME,
    CAUSE_MEMORY,
    CAUSE_FILES,
    CAUSE_PIDS,       /* only where RLIMIT_NPROC does not hold */
    CAUSE_TERMINATED, /* the kubelet is stopping the pod */
    CAUSE_ABANDONED,  /* the heartbeats stopped */
    CAUSE_NOT_BEGUN,  /* FRAME_FAILED has said why a step could not begin */
    CAUSE_NOT_FROZEN, /* a process would not stop at the end of a step, or ran after it */
    CAUSE_COUNT,
};

struct wire_end {
    int64_t cause;
    int64_t wait_status;
    int64_t summary_key; /* 0: the workspace has no summary; see sandbox/workspace/baseline.h */
    int64_t summary;
};

struct wire_export {
    int64_t is_whole;
    int64_t max_bytes;
    int64_t max_count;
    int64_t select; /* enum selection */
    int64_t baseline_key;
    int64_t only_changes;
};
