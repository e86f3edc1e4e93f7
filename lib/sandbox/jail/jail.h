/* From clone to execve. A jail is created from a spec, and then waits for its run. Three processes
 * take part:
 *
 *   runner    starts init, maps its user, and later sends the run. It stays outside.
 *   init      is process 1. It builds the root, writes the run's files, reaps, and reports. It is
 *             in no cgroup of the program's, so no limit can stall it; when it dies the kernel
 *             kills all the others.
 *   program   locks itself down while init builds the root, and then executes the run's command.
 *
 * The runner may have threads, so the other two allocate nothing. template.h has another way to
 * make both. */
#pragma once

#include <sys/types.h>

#include "core/base/list.h"
#include "core/os/landlock.h"
#include "sandbox/jail/lookups.h"
#include "sandbox/jail/overlay.h"
#include "sandbox/workspace/files.h"

#define JAIL_WORKSPACE "/workspace"
#define JAIL_HOME "/home/sandbox"
#define JAIL_HOSTNAME "sandbox"
enum { JAIL_ID = 1000 }; /* the program's uid and gid, as it sees them */

enum view_kind {
    VIEW_BIND,          /* `source` on the host, read-only */
    VIEW_BIND_IF_THERE, /* the same, where the host has it */
    VIEW_DEVICE,
    VIEW_LINK, /* a symbolic link to `source` */
    VIEW_TEXT, /* a file that holds `source` */
    VIEW_DIR,  /* an empty one, for a path to lead through; other entries may lie beneath it */
};

struct view_entry {
    enum view_kind kind;
    const char *path; /* absolute, and beneath no other entry */
    const char *source;
    int tree_fd; /* init's own */
    size_t size; /* of a VIEW_TEXT that may hold NUL; otherwise 0 */
};

/* All that the root holds, apart from /proc, /dev/pts and the writable places. */
struct view {
    struct view_entry *items;
    size_t count;
};

enum { JAIL_CGROUPS_MAX = 5 };

struct jail_cgroups {
    int v2_dir;                       /* or -1 */
    int task_files[JAIL_CGROUPS_MAX]; /* the program enters each of the others by writing there */
    size_t task_file_count;
    int freezer; /* cgroup.freeze or freezer.state, open for writing; or -1 */
    bool is_freezer_v2;
};

/* Bits, so that a step can name those that it is for. */
enum jail_kind {
    JAIL_PLAIN = 1,            /* its program executes the run's command */
    JAIL_WARM = 2,             /* the same from a template, and locked down before the run comes */
    JAIL_FORKED = 4,           /* its program is a fork of a template's interpreter */
    JAIL_TEMPLATE = 8,         /* it has no program and takes no run */
    JAIL_PYTHON_TEMPLATE = 16, /* its run is the interpreter that forks */
};

struct jail_spec {
    enum jail_kind kind;
    int launcher;    /* for a template: the executable */
    int interpreter; /* for JAIL_FORKED: the socket on which it takes requests */
    struct view view;
    struct jail_overlays overlays; /* for JAIL_PLAIN */
    int64_t workspace_bytes;       /* on top of the run's files and inputs */
    int64_t workspace_files;

    struct jail_cgroups cgroups;
    bool has_memory_cgroup;
    bool is_sampled; /* the runner will read proc_fd, so nothing may hide there */
    int64_t open_files;
    int64_t tasks; /* for RLIMIT_NPROC; 0 where a cgroup counts them */
    int landlock_abi;
    bool has_proxy;    /* if not, a run's endpoints are ignored */
    bool is_live;      /* see live.h */
    bool has_terminal; /* for JAIL_PLAIN; see pty.c */

    bool has_ip_sockets; /* in a pod, whose filter otherwise refuses them */
    bool guards_inputs;  /* in a pod: the monitor hears of the calls of file_calls.h */
    pid_t relay;         /* in a pod: the process that holds its stream open */
};

struct jail_run; /* see run.h */

enum jail_event {
    JAIL_LAUNCHED,   /* a template's launcher has cloned init; brings its pidfd */
    JAIL_SERVING,    /* a template's init has become the launcher */
    JAIL_CREATED,    /* init has to wait for the run; brings proc_fd, disk_fd and home_fd */
    JAIL_TERMINAL,   /* brings both ends of its pty */
    JAIL_STOPPED,    /* the main process of a jail with a terminal has, for SIGTSTP */
    JAIL_LISTENING,  /* brings one endpoint's socket */
    JAIL_PORT_TAKEN, /* the program of a live jail holds an endpoint's port */
    JAIL_STEP_BEGUN,
    JAIL_STEP_ENDED,
    JAIL_STARTED,    /* the program is about to be executed; brings those three too */
    JAIL_NOT_FORKED, /* a forked interpreter cannot serve the run, and executes its command */
    JAIL_FAILED,     /* the program never ran */
    JAIL_ENDED,      /* the main process did */
    JAIL_EXPIRED,    /* init's deadline passed */
    JAIL_KEPT,       /* only init is left, and stays */
    JAIL_GONE,       /* init has died */
};

/* Each names what could not be done, after "cannot". */
#define JAIL_STEP_NAMESPACES "create namespaces"
#define JAIL_STEP_MAP "map the sandbox's user"
#define JAIL_STEP_NETWORK "isolate the network"
#define JAIL_STEP_ENTER "enter the new root"
#define JAIL_STEP_PROC "mount /proc"
#define JAIL_STEP_EXPOSE "expose"
#define JAIL_STEP_CGROUP "start a process in its cgroup"
#define JAIL_STEP_EXECUTE "execute"
#define JAIL_STEP_FORK "fork from the template"
#define JAIL_STEP_ALONE "lock down a fork"

struct jail_report {
    enum jail_event event;

    char step[48]; /* JAIL_FAILED */
    char subject[256];
    int error;

    int port; /* JAIL_PORT_TAKEN */

    int wait_status; /* JAIL_ENDED */
    bool has_survivors;
    int64_t cpu_us;         /* of the processes that were waited for */
    int64_t peak_rss_bytes; /* of the largest of them; 0 if unknown */
};

struct pty {
    int master; /* does not block */
    int slave;
};

enum signal_target { TO_PROGRAM, TO_GROUP /* the main process's */, TO_ALL };

struct jail {
    int pidfd;
    int control; /* readable when there is a report */
    int proc_fd; /* the sandbox's /proc */
    int disk_fd; /* its workspace */
    int home_fd;
    int listener;
    struct pty pty;
    unsigned denials; /* enum monitor_denial bits, as init has reported them so far */
    struct lookups lookups;
    const struct jail_spec *spec;
    unsigned host_id; /* under root, its uid and gid on the host; 0 if they are the runner's */
    bool may_be_frozen;
    bool has_spare_ids; /* a template of root's: each of its jails can have a uid of its own */
};

#define JAIL_NONE ((struct jail){-1, -1, -1, -1, -1, -1, {-1, -1}})

/* In a pod the kubelet has built the root, and sbx-agent is init. Its child calls this, which uses
 * no view, cgroups or files. `control` gets a JAIL_FAILED report, or is closed by the execve. */
_Noreturn void jail_exec_in_pod(const struct jail_spec *spec, const struct jail_run *run,
                                int control);

/* Returns as soon as init is under way. The jail borrows the spec, and dies with the calling
 * thread. On failure too, finish with jail_kill and jail_close. */
MUST_USE bool jail_create(const struct jail_spec *spec, struct jail *jail,
                          struct jail_report *failure);
/* Once, at any time after that, from the thread that will read the output. It waits only while init
 * takes large files, and fails if the deadline or a cancellation comes first. Their content must
 * not change before JAIL_STARTED. */
MUST_USE bool jail_start(const struct jail *jail, const struct jail_run *run, int64_t deadline_ms,
                         struct jail_report *failure);
/* Never waits. */
MUST_USE bool jail_receive(struct jail *jail, struct jail_report *report);
/* Stops or continues all of the program's processes, by signals that it can undo. */
void jail_pause(const struct jail *jail, bool is_paused);
/* After JAIL_STARTED. */
void jail_signal(const struct jail *jail, int number, enum signal_target target);
/* Has init set the spec's freezer. The cgroup tells when that holds. */
void jail_freeze(struct jail *jail, bool is_frozen);
void jail_kill(struct jail *jail);
/* Whether init, and so every process, is gone within the time. */
MUST_USE bool jail_wait(struct jail *jail, int timeout_ms);
/* Its three descriptors, which keep the workspace in memory. */
void jail_close_root(struct jail *jail);
void jail_close(struct jail *jail);
