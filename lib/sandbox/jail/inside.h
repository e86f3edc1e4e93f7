/* Private to this directory: what init and the program share. */
#pragma once

#include "sandbox/jail/jail.h"

/* One byte from the runner to init. The first is one of the two about the user. */
enum order {
    ORDER_KEEP_USER = 'k',   /* the host's uid stays the runner's */
    ORDER_CHANGE_USER = 'c', /* the runner is root, and the host's uid becomes another */
    ORDER_PAUSE = 'p',
    ORDER_RESUME = 'r',
};

struct inside {
    const struct jail_plan *plan;
    int control;
    int gate; /* the program sends the monitor's descriptors, and init answers once the root is
                 built */
    bool is_in_pod;
    int notifications; /* these two are the program's copies, for the monitor */
    int resolver;
    int runner_stat; /* for the watchdog */
    char user_order;
    pid_t program;
    unsigned reported_denials;
    int proc_fd;
    int disk_fd;
    int inputs_fd;
    const char *subject; /* what a failing step was working on */
};

struct step {
    const char *name;
    bool (*apply)(struct inside *inside); /* false with errno set */
};

/* Returns only if every step succeeds. */
void steps_apply(struct inside *inside, const struct step steps[], size_t count);
struct jail_report failure_report(const char *step, const char *subject, int error);

enum { REPORT_FDS_MAX = 3 };
bool report_with_fds(const struct inside *inside, enum jail_event event, const int fds[],
                     size_t count);

_Noreturn void init_main(const struct jail_plan *plan, int control, int runner_stat);
_Noreturn void program_main(struct inside *inside);

bool become_user(struct inside *inside);

/* network.c */
bool isolate_network(struct inside *inside);
bool hand_out_listener(struct inside *inside);

/* view.c */
bool root_open_sources(struct inside *inside);
bool root_attach_view(struct inside *inside);
bool root_protect_inputs(struct inside *inside);

/* root.c */
extern const char *const writable_places[4];
bool root_make_disk(struct inside *inside);
bool root_mount_proc(struct inside *inside);
bool root_mount_terminals(struct inside *inside);
bool root_seal(struct inside *inside);
bool root_enter(struct inside *inside);

/* workspace.c */
bool root_write_files(struct inside *inside);
bool root_write_links(struct inside *inside);

/* program.c: the steps that a pod's program takes too. */
bool seal_descriptors(struct inside *inside);
bool leave_group(struct inside *inside);
bool reset_signals(struct inside *inside);
bool drop_capabilities(struct inside *inside);
bool apply_landlock(struct inside *inside);
bool set_limits(struct inside *inside);
bool execute_command(struct inside *inside);

/* seccomp.c */
bool seccomp_apply(struct inside *inside);
bool seccomp_protect_relay(struct inside *inside);
