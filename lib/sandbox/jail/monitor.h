/* The kernel's evidence of the denials that no cgroup counts. Process 1 gathers it, and nothing
 * here allocates. No limit depends on it.
 *
 * The kernel keeps no count of EMFILE, so the evidence is a process that holds all of its highest
 * descriptors. That is sampled, and seccomp also reports each close(2) of one of them. */
#pragma once

#include "sandbox/jail/lookups.h"

/* Bits that can share a word with the agent's other denials. */
enum monitor_denial {
    DENIED_OPEN_FILES = 1 << 8,
    DENIED_OPEN_FILES_PAIR = 1 << 9, /* one was free, which is too few for pipe(2) */
    DENIED_ROUTE = 1 << 10,
    DENIED_LOOKUP = 1 << 11,
    DENIED_IP_SOCKET = 1 << 12,
    DENIED_IP_PROBE = 1 << 13,  /* such a socket as a JVM makes to learn whether there is IPv4 */
    DENIED_UDP_PROBE = 1 << 14, /* such a one as glibc makes to sort the addresses of localhost */

    /* What else a pod's result must know. */
    USED_LOOPBACK = 1 << 15,
    LACKS_MONITOR = 1 << 16,
    CHANGED_INPUTS = 1 << 17,
};

struct seccomp_notif;

struct monitor {
    int proc_fd;
    int64_t open_files;
    int notifications;      /* seccomp's; -1 where the kernel has none to give */
    int resolver;           /* a UDP socket in the program's network namespace, or -1 */
    int listener;           /* a TCP socket there, where a proxy used to be; or -1 */
    int gate;               /* ends once the program is executed; then -1 */
    int counters[2];        /* of that namespace, for IPv4 and IPv6 */
    bool allows_ip_sockets; /* in a live pod whose filter refuses them, for a step with a network */
    const struct overlay_mounts *overlays; /* NULL in a pod */
    /* In a pod, it is asked first, and returns whether it has answered the call. */
    bool (*takes_call)(void *context, const struct seccomp_notif *call);
    void *context;

    int rest_ms; /* for the next check to spend idle */
    int64_t started_ms;
    int64_t sample_ms;
    int64_t counters_ms;
    int64_t unrouted; /* the counters' sum, as last read */
    unsigned denials;
    struct lookups lookups;
    bool has_new_lookups; /* for the caller to clear */
};

/* The lowest descriptor that is watched. */
static inline int64_t monitor_first_fd(int64_t open_files)
{
    return open_files - MIN(open_files / 2, 16);
}

/* `notifications`, `resolver` and `listener` are the caller's to poll. */
struct monitor monitor_start(int proc_fd, int64_t open_files, int notifications);
/* For init, once it is in the program's network namespace. */
void monitor_open_counters(struct monitor *monitor);
/* For a live sandbox's next step, after monitor_finish. */
void monitor_restart(struct monitor *monitor);

/* Fails the call with `error`, or for 0 lets the kernel go on with it. */
void monitor_answer(const struct monitor *monitor, const struct seccomp_notif *call, int error);
/* Answers what is waiting, and samples if that is due. Returns when it next is. */
int64_t monitor_check(struct monitor *monitor);
/* For init, once the main process or a step has ended. */
void monitor_finish(struct monitor *monitor, bool has_survivors);
