#include "sandbox/jail/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sandbox/jail/endpoint.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/overlay_inside.h"

enum { BATCH = 64, SHORTEST_INTERVAL_MS = 2, LONGEST_INTERVAL_MS = 100 };

void monitor_restart(struct monitor *monitor)
{
    monitor->denials = 0;
    monitor->started_ms = steady_ms();
    monitor->counters_ms = monitor->started_ms + LONGEST_INTERVAL_MS;
    monitor->sample_ms = monitor->started_ms + SHORTEST_INTERVAL_MS;
}

struct monitor monitor_start(int proc_fd, int64_t open_files, int notifications)
{
    struct monitor monitor = {.proc_fd = proc_fd,
                              .open_files = open_files,
                              .notifications = notifications,
                              .resolver = -1,
                              .listener = -1,
                              .gate = -1,
                              .counters = {-1, -1}};
    monitor_restart(&monitor);
    return monitor;
}

void monitor_open_counters(struct monitor *monitor)
{
    monitor->counters[0] = openat(monitor->proc_fd, "1/net/snmp", O_RDONLY | O_CLOEXEC);
    monitor->counters[1] = openat(monitor->proc_fd, "1/net/snmp6", O_RDONLY | O_CLOEXEC);
}

/* The file begins with a line of names, and a line of as many values. */
static int64_t column_of(const char *text, const char *name)
{
    const char *column = strstr(text, name);
    const char *value = strchr(text, '\n');
    for (const char *at = text; column && value && at <= column; at++)
        if (*at == ' ')
            value = strchr(value + 1, ' ');
    return column && value ? strtoll(value, NULL, 10) : -1;
}

static int64_t count_unrouted(const struct monitor *monitor)
{
    char v4[1024] = "";
    char v6[1024] = "";
    (void)!pread(monitor->counters[0], v4, sizeof v4 - 1, 0);
    (void)!pread(monitor->counters[1], v6, sizeof v6 - 1, 0);
    return MAX(column_of(v4, " OutNoRoutes "), 0) + MAX(number_after(v6, "Ip6OutNoRoutes"), 0);
}

/* A query is sent back as its own refusal, so that the look-up fails at once. */
static void refuse_queries(struct monitor *monitor)
{
    enum { HEADER_BYTES = 12, IS_RESPONSE = 0x80, RECURSION_AVAILABLE = 0x80, REFUSED = 5 };
    for (int i = 0; i < BATCH && monitor->resolver >= 0; i++) {
        uint8_t message[DNS_MESSAGE_MAX];
        struct sockaddr_in from;
        socklen_t size = sizeof from;
        const ssize_t len = recvfrom(monitor->resolver, message, sizeof message, MSG_DONTWAIT,
                                     (struct sockaddr *)&from, &size);
        if (len < 0)
            return;
        if (len < HEADER_BYTES || message[2] & IS_RESPONSE)
            continue;
        monitor->denials |= DENIED_LOOKUP;
        monitor->has_new_lookups |=
            lookups_add(&monitor->lookups, (struct bytes){(const char *)message, (size_t)len});
        message[2] |= IS_RESPONSE;
        message[3] = RECURSION_AVAILABLE | REFUSED;
        (void)sendto(monitor->resolver, message, (size_t)len, MSG_DONTWAIT,
                     (struct sockaddr *)&from, size);
    }
}

/* The client has left the look-up to a proxy. It gets a reset. */
static void refuse_connections(struct monitor *monitor)
{
    for (int i = 0; i < BATCH && monitor->listener >= 0; i++) {
        AUTO_FD int connection = accept4(monitor->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return;
        monitor->denials |= DENIED_LOOKUP;
        (void)setsockopt(connection, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                         sizeof(struct linger));
    }
}

/* Until then, its descriptors are ours. */
static bool is_executed(struct monitor *monitor)
{
    if (monitor->gate >= 0 && poll(&(struct pollfd){monitor->gate, POLLIN}, 1, 0) == 1)
        fd_close(&monitor->gate);
    return monitor->gate < 0;
}

static bool holds(const struct monitor *monitor, pid_t process, int64_t fd)
{
    char path[48];
    struct stat link;
    (void)snprintf(path, sizeof path, "%d/fd/%d", process, (int)fd);
    return fstatat(monitor->proc_fd, path, &link, AT_SYMLINK_NOFOLLOW) == 0;
}

/* The last alone says nothing: a shell moves its script there. */
static void look_at_descriptors(struct monitor *monitor, pid_t process)
{
    const int64_t last = monitor->open_files - 1;
    if (monitor->denials & DENIED_OPEN_FILES || !is_executed(monitor))
        return;
    for (int64_t fd = last - 1; fd >= monitor_first_fd(monitor->open_files); fd--)
        if (!holds(monitor, process, fd))
            return;
    monitor->denials |= holds(monitor, process, last) ? DENIED_OPEN_FILES : DENIED_OPEN_FILES_PAIR;
}

/* The rest of the filter does not see a call that the monitor lets through. */
static bool is_tcp_or_udp(const struct seccomp_data *call)
{
    const uint64_t type = call->args[1] & ~(uint64_t)(SOCK_NONBLOCK | SOCK_CLOEXEC);
    const uint64_t protocol = call->args[2];
    return (type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
           (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP));
}

static void rest(struct monitor *monitor)
{
    if (monitor->rest_ms > 0)
        (void)poll(NULL, 0, monitor->rest_ms);
    monitor->rest_ms = 0;
}

/* A signal can interrupt a call until it is received, so a rest comes after that. */
static bool has_call(struct monitor *monitor, struct pollfd *waiting)
{
    if (poll(waiting, 1, monitor->rest_ms) == 1)
        return true;
    monitor->rest_ms = 0;
    return false;
}

void monitor_answer(const struct monitor *monitor, const struct seccomp_notif *call, int error)
{
    struct seccomp_notif_resp answer = {.id = call->id,
                                        .error = -error,
                                        .flags =
                                            error ? 0 : (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    (void)ioctl(monitor->notifications, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static int decide(struct monitor *monitor, const struct seccomp_notif *call)
{
    if (call->data.nr == SYS_close) {
        look_at_descriptors(monitor, (pid_t)call->pid);
        return 0;
    }
    if (call->data.nr != SYS_socket)
        return overlay_prepare_rename(monitor->overlays, monitor->proc_fd, call);
    if (monitor->allows_ip_sockets && is_tcp_or_udp(&call->data))
        return 0;
    const uint64_t type = call->data.args[2] == 0 ? call->data.args[1] : 0;
    monitor->denials |= type == SOCK_STREAM                   ? DENIED_IP_PROBE
                        : type == (SOCK_DGRAM | SOCK_CLOEXEC) ? DENIED_UDP_PROBE
                                                              : DENIED_IP_SOCKET;
    return EACCES;
}

static void answer_notifications(struct monitor *monitor)
{
    struct pollfd waiting = {monitor->notifications, POLLIN};
    for (int i = 0; i < BATCH && waiting.fd >= 0 && has_call(monitor, &waiting); i++) {
        if (waiting.revents & POLLHUP) { /* no process is left */
            fd_close(&monitor->notifications);
            return;
        }
        struct seccomp_notif call = {0};
        if (ioctl(waiting.fd, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        rest(monitor);
        if (!monitor->takes_call || !monitor->takes_call(monitor->context, &call))
            monitor_answer(monitor, &call, decide(monitor, &call));
    }
}

static void sample_descriptors(struct monitor *monitor)
{
    struct listing processes = listing_open(monitor->proc_fd, ".");
    for (pid_t process; (process = listing_next_pid(&processes));)
        if (process != 1)
            look_at_descriptors(monitor, process);
    fd_close(&processes.fd);
}

static void read_counters(struct monitor *monitor)
{
    const int64_t unrouted = count_unrouted(monitor);
    if (unrouted > monitor->unrouted)
        monitor->denials |= DENIED_ROUTE;
    monitor->unrouted = unrouted;
    monitor->counters_ms = steady_ms() + LONGEST_INTERVAL_MS;
}

void monitor_finish(struct monitor *monitor, bool has_survivors)
{
    refuse_queries(monitor);
    refuse_connections(monitor);
    read_counters(monitor);
    if (has_survivors)
        sample_descriptors(monitor);
}

int64_t monitor_check(struct monitor *monitor)
{
    answer_notifications(monitor);
    rest(monitor);
    refuse_queries(monitor);
    refuse_connections(monitor);
    const int64_t now = steady_ms();
    if (now >= monitor->sample_ms) {
        sample_descriptors(monitor);
        if (now >= monitor->counters_ms)
            read_counters(monitor);
        /* A short run is sampled often, and a long one cheaply. */
        const int64_t interval_ms = (now - monitor->started_ms) / 16;
        monitor->sample_ms =
            steady_ms() + MIN(MAX(interval_ms, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    }
    return monitor->sample_ms;
}
