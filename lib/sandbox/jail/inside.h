/* Private to this directory: what init and the program share. */
#pragma once

#include "core/os/packet.h"
#include "sandbox/jail/live.h"
#include "sandbox/jail/overlay_inside.h"
#include "sandbox/jail/run_message.h"

/* The runner sends init one of these bytes, first about the user, or a struct run_message.
 * After that it also takes a struct signal_order, and a live jail a struct jail_step. */
enum order {
    ORDER_KEEP_USER = 'k',   /* the host's uid stays the runner's */
    ORDER_CHANGE_USER = 'c', /* the runner is root, and the host's uid becomes another */
    ORDER_PAUSE = 'p',
    ORDER_RESUME = 'r',
    ORDER_FREEZE = 'f',
    ORDER_THAW = 't',
    ORDER_END_STEP = 's',
    ORDER_EXTEND_STEP = 'x',
    ORDER_ATTACH = 'a', /* brings a socket, and the command's task files */
    ORDER_KEEP = 'h',
    ORDER_END_INTERPRETER = 'e', /* for a launcher, which takes no other */
};

struct signal_order {
    int number;
    enum signal_target target;
};

void jail_send_order(const struct jail *jail, char order);

/* Under root, the host's uid of a jail is the first of these plus init's pid. A template also has
 * the spare ones, for its jails to draw from. */
enum { FIRST_UNUSED_ID = 0x70000000, FIRST_SPARE_ID = 0x71000000, SPARE_IDS = 0x8000000 };

struct live_state {
    struct jail_step step; /* the latest */
    bool is_idle;
    bool was_signalled;
    int64_t tasks; /* 0: still the spec's */

    /* What was set up for the step before. */
    struct ip_endpoint endpoints[ENDPOINTS_MAX];
    size_t endpoint_count;
    int listeners[ENDPOINTS_MAX];
    size_t listener_count;
    bool has_had_proxy;
};

struct inside {
    const struct jail_spec *spec;
    int control;
    int gate; /* between the two: the monitor's descriptors one way, and the run the other */
    bool is_in_pod;
    bool is_attached;  /* it is no program, but a command beside one */
    int notifications; /* these two are for the monitor, or -1 */
    int resolver;
    int terminal; /* if the spec has one: the pty's slave, until the program is forked */
    char user_order;
    struct run_message message; /* once the run has come */
    struct passed_fds run_fds;
    void *mapped_run;
    const char *subject; /* what a failing step was working on */

    /* The rest is init's. */
    pid_t program;
    int proc_fd;
    int disk_fd;
    int inputs_fd;
    int devpts;     /* with a terminal: a detached mount */
    int whole_proc; /* a template's: a detached mount, for the launcher */
    struct overlay_mounts overlays;
    bool has_joined;
    bool is_in_network; /* the program's */
    bool is_frozen;
    long forked_rss_kib;
    unsigned reported_denials;
    struct live_state live;
};

enum {
    FOR_RUNS = JAIL_PLAIN | JAIL_WARM | JAIL_FORKED,
    FOR_TEMPLATES = JAIL_TEMPLATE | JAIL_PYTHON_TEMPLATE,
};

/* It has one of the two functions, which return false with errno set. */
struct step {
    const char *name;
    bool (*apply)(struct inside *inside);
    bool (*call)(void);
    unsigned only; /* the kinds of jail that take it; 0 for all */
};

/* Stops at the first that fails, and reports it. */
bool steps_apply(struct inside *inside, const struct step steps[], size_t count);
struct jail_report failure_report(const char *step, const char *subject, int error);

enum { ROOT_FDS = 3 };
bool report_send(const struct inside *inside, struct jail_report report, const int fds[],
                 size_t count);

/* Returns as clone(2) does, but not in the child. */
pid_t init_clone(const struct jail_spec *spec, int control, int *pidfd);
bool await_user_map(struct inside *inside);
_Noreturn void program_main(struct inside *inside);
_Noreturn void warm_program_main(struct inside *inside);

/* Writes one of a process's maps. `more` holds any further lines. */
bool write_id_map(int process, const char *file, unsigned outer_id, const char *more);
bool close_all_but(const int keep[], size_t count);
bool spare_host(void);
bool become_user(struct inside *inside);
bool freezer_set(const struct jail_cgroups *cgroups, bool is_frozen);

/* supervise.c */
bool report_with_root(const struct inside *inside, enum jail_event event);
bool await_run(struct inside *inside);
bool supervise_program(struct inside *inside);
bool init_set_frozen(struct inside *inside, bool is_frozen);

/* live_init.c: each reports its own failure. */
bool live_begin_step(struct inside *inside);
bool live_end_step(struct inside *inside);

/* network.c */
bool isolate_network(struct inside *inside);
void join_program(struct inside *inside);
bool hand_out_listeners(struct inside *inside);
bool renew_listeners(struct inside *inside);
/* In a step without a proxy, what listens where an earlier step's did; or -1. */
int listener_without_proxy(const struct inside *inside);

/* attach_init.c and attach_start.c */
void init_attach(struct inside *inside, struct passed_fds *passed);
bool init_keep(struct inside *inside);
bool attach_take_session(struct inside *inside);
_Noreturn void attached_command_main(struct inside *inside);
_Noreturn void attached_command_in_pod(struct inside *inside);

/* pty.c */
bool pty_open(struct inside *inside);
bool pty_attach_mount(struct inside *inside);
bool pty_take_foreground(struct inside *inside);

/* template_init.c */
bool keep_whole_proc(struct inside *inside);
bool become_launcher(struct inside *inside);
bool request_fork(struct inside *inside);
bool check_fork_is_alone(struct inside *inside);

/* view.c */
int mount_clone(int dir, const char *path);
bool mount_attach(int tree, int dir, const char *path);
bool mount_make_read_only(int tree);
bool root_open_sources(struct inside *inside);
bool root_attach_view(struct inside *inside);
bool root_finish_view(struct inside *inside);
bool root_protect_inputs(struct inside *inside);

/* root.c */
extern const char *const writable_places[4];
bool root_make_disk(struct inside *inside);
bool root_mount_proc(struct inside *inside);
/* Over the program's, for an attached command: one that hides no process. */
bool root_mount_open_proc(void);
bool root_mount_terminals(void);
#define QUEUES_PATH "/dev/mqueue"
bool root_mount_queues(void);
bool root_seal(struct inside *inside);
bool root_enter(void);
bool root_resize(int64_t blocks, int64_t inodes);

/* workspace.c */
bool root_write_files(struct inside *inside);
bool root_write_links(struct inside *inside);

/* program.c: the three stages of a forked interpreter, which runs code of its own between them. */
bool forked_program_enter(struct inside *inside);
bool forked_program_await(struct inside *inside);
bool forked_program_finish(struct inside *inside);

/* program.c: the steps that a pod's program takes too. */
bool seal_descriptors(struct inside *inside);
bool leave_group(void);
bool enter_workspace(struct inside *inside);
bool reset_signals(void);
bool apply_landlock(struct inside *inside);
bool set_limits(struct inside *inside);
bool execute_command(struct inside *inside);

/* seccomp.c */
bool seccomp_apply(struct inside *inside);
bool seccomp_protect_relay(struct inside *inside);
bool seccomp_refuse_signals(struct inside *inside);
bool seccomp_fix_task_limit(void); /* no process can change RLIMIT_NPROC from then on */
