#include "backend/local/scope.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "core/os/fd.h"

#define SONAME "libsystemd.so.0"
#define MANAGER "org.freedesktop.systemd1.Manager"

enum { TIMEOUT_MS = 5000 };

/* The part of sd-bus(3) that we use, so that building needs no headers of systemd. */
struct sd_bus;
struct sd_bus_message;

struct sd_bus_error {
    const char *name;
    const char *message;
    int is_allocated;
};

static struct {
    int (*new)(struct sd_bus **bus);
    int (*set_address)(struct sd_bus *bus, const char *address);
    int (*set_method_call_timeout)(struct sd_bus *bus, uint64_t timeout_us);
    int (*start)(struct sd_bus *bus);
    int (*is_ready)(struct sd_bus *bus);
    int (*call_method)(struct sd_bus *bus, const char *destination, const char *path,
                       const char *interface, const char *member, struct sd_bus_error *error,
                       struct sd_bus_message **reply, const char *types, ...);
    int (*process)(struct sd_bus *bus, struct sd_bus_message **message);
    int (*wait)(struct sd_bus *bus, uint64_t timeout_us);
    struct sd_bus *(*close_unref)(struct sd_bus *bus);
    int (*message_is_signal)(struct sd_bus_message *message, const char *interface,
                             const char *member);
    int (*message_read)(struct sd_bus_message *message, const char *types, ...);
    struct sd_bus_message *(*message_unref)(struct sd_bus_message *message);
    void (*error_free)(struct sd_bus_error *error);
} sd_bus;

/* Only now, so that other starts do not pay for it. */
static bool load(struct error *err)
{
    void *library = dlopen(SONAME, RTLD_LAZY);
#define FIND(name) (sd_bus.name = dlsym(library, "sd_bus_" #name))
    return (library && FIND(new) && FIND(set_address) && FIND(set_method_call_timeout) &&
            FIND(start) && FIND(is_ready) && FIND(call_method) && FIND(process) && FIND(wait) &&
            FIND(close_unref) && FIND(message_is_signal) && FIND(message_read) &&
            FIND(message_unref) && FIND(error_free)) ||
           fail(err, REASON_ISOLATION, "%s", dlerror());
#undef FIND
}

static bool check(int status, struct error *err)
{
    return status >= 0 || fail(err, REASON_ISOLATION, "%s", strerror(-status));
}

/* One step of the connection's work, which may bring a message. */
static bool advance(struct sd_bus *bus, struct sd_bus_message **message, int64_t deadline_ms,
                    struct error *err)
{
    const int64_t left_ms = deadline_ms - steady_ms();
    if (left_ms <= 0)
        return fail(err, REASON_ISOLATION, "no answer came within %d s", TIMEOUT_MS / 1000);
    const int status = sd_bus.process(bus, message);
    return check(status == 0 ? sd_bus.wait(bus, (uint64_t)left_ms * 1000) : status, err);
}

/* Left to itself, sd-bus waits 90 s for a manager that has hung. */
static bool connect_to(struct sd_bus *bus, const char *socket, int64_t deadline_ms,
                       struct error *err)
{
    char address[128];
    (void)snprintf(address, sizeof address, "unix:path=%s", socket);
    bool ok = check(sd_bus.set_address(bus, address), err) &&
              check(sd_bus.set_method_call_timeout(bus, TIMEOUT_MS * UINT64_C(1000)), err) &&
              check(sd_bus.start(bus), err);
    while (ok && sd_bus.is_ready(bus) <= 0)
        ok = advance(bus, NULL, deadline_ms, err);
    return ok;
}

/* Process 0 is the sender, whose own number may be that of another pid namespace. */
static bool request_scope(struct sd_bus *bus, const char *name, const char *slice,
                          struct error *err)
{
    struct sd_bus_error error = {0};
    const int status = sd_bus.call_method(
        bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1", MANAGER, "StartTransientUnit",
        &error, NULL, "ssa(sv)a(sa(sv))", name, "fail", 4, "PIDs", "au", 1, 0, "Delegate", "b", 1,
        "CollectMode", "s", "inactive-or-failed", slice ? "Slice" : "Description", "s",
        slice ?: "sbx-run", 0);
    const bool ok =
        error.message ? fail(err, REASON_ISOLATION, "%.300s", error.message) : check(status, err);
    sd_bus.error_free(&error);
    return ok;
}

static bool await_job(struct sd_bus *bus, const char *name, int64_t deadline_ms, struct error *err)
{
    for (struct sd_bus_message *message = NULL; advance(bus, &message, deadline_ms, err);) {
        const char *unit = "";
        const char *result = "";
        const bool is_ours = message &&
                             sd_bus.message_is_signal(message, MANAGER, "JobRemoved") > 0 &&
                             sd_bus.message_read(message, "uoss", NULL, NULL, &unit, &result) > 0 &&
                             strcmp(unit, name) == 0;
        const bool is_done =
            is_ours && (strcmp(result, "done") == 0 ||
                        fail(err, REASON_ISOLATION, "its job ended as \"%.50s\"", result));
        message = sd_bus.message_unref(message);
        if (is_ours)
            return is_done;
    }
    return false;
}

/* The scope's cgroup is delegated to this process, and goes with its last one. `socket` is a
 * manager's own, so no session bus is needed. `slice` may be NULL. */
static bool systemd_enter_scope(const char *socket, const char *name, const char *slice,
                                struct error *err)
{
    const int64_t deadline_ms = steady_ms() + TIMEOUT_MS;
    struct sd_bus *bus = NULL;
    if (!load(err) || !check(sd_bus.new(&bus), err))
        return false;
    const bool ok = connect_to(bus, socket, deadline_ms, err) &&
                    request_scope(bus, name, slice, err) && await_job(bus, name, deadline_ms, err);
    sd_bus.close_unref(bus);
    return ok;
}

/* -1 outside any user's slice. */
static long user_of(const char *cgroup)
{
    static const char prefix[] = "/user.slice/user-";
    const char *slice = strstr(cgroup, prefix);
    char *end = NULL;
    const long user = slice ? strtol(slice + strlen(prefix), &end, 10) : -1;
    return end && starts_with(end, ".slice/") ? user : -1;
}

bool scope_is_possible(const char *cgroup)
{
    const long user = user_of(cgroup);
    return user >= 0 && (geteuid() == 0 || user == geteuid());
}

/* A limit that someone put on the runner must not be left behind. The scope stays under `kept`. */
static bool check_unlimited(struct pool *pool, const char *cgroup, const char *slice,
                            const char *kept, struct error *err)
{
    static const char *const limits[] = {"memory.max", "memory.high", "cpu.max"};
    for (; strcmp(path_basename(cgroup), slice) != 0 && strcmp(path_basename(cgroup), kept) != 0;
         cgroup = path_dirname(pool, cgroup)) {
        for (size_t i = 0; i < LEN(limits); i++) {
            const char *path = path_join(pool, cgroup, limits[i]);
            char value[64];
            if (file_read_text(AT_FDCWD, path, value, sizeof value) && !starts_with(value, "max"))
                return fail(err, REASON_ISOLATION, "it would escape the limit in %s", path);
        }
    }
    return true;
}

/* Stays in the runner's first unit until the runner ends. A session with no process would close,
 * and take the user's manager and the scope with it. */
_Noreturn static void hold_unit(int runner)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTERM);
    (void)signal(SIGTERM, SIG_DFL);
    (void)sigprocmask(SIG_SETMASK, &blocked, NULL);
    (void)prctl(PR_SET_NAME, "sbx-placeholder");
    if (dup2(runner, STDIN_FILENO) == STDIN_FILENO && syscall(SYS_close_range, 1, ~0U, 0) == 0)
        (void)!read(STDIN_FILENO, &(char){0}, 1);
    _exit(0);
}

/* So that stopping the first unit still cancels the runner. */
static bool terminate_with(int placeholder)
{
    return fcntl(placeholder, F_SETOWN, getpid()) == 0 &&
           fcntl(placeholder, F_SETSIG, SIGTERM) == 0 && fcntl(placeholder, F_SETFL, O_ASYNC) == 0;
}

bool scope_enter(struct pool *pool, const char *cgroup, struct error *err)
{
    const long user = user_of(cgroup);
    const bool is_root = geteuid() == 0;
    const char *slice = pool_printf(pool, "user-%ld.slice", user);
    const char *manager = is_root ? slice : pool_printf(pool, "user@%ld.service", user);
    const char *socket =
        is_root ? "/run/systemd/private" : pool_printf(pool, "/run/user/%ld/systemd/private", user);
    if (access(socket, W_OK) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot reach %s", socket);
    struct ulid id;
    if (!check_unlimited(pool, cgroup, slice, manager, err) || !ulid_make(&id, err))
        return false;

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a socket pair");
    const pid_t placeholder = fork();
    if (placeholder == 0)
        hold_unit(ends[1]);
    fd_close(&ends[1]);
    /* It is kept after a failure too, since a manager that is late may still move the runner. */
    if (placeholder < 0 || !terminate_with(ends[0])) {
        fd_close(&ends[0]);
        return fail_errno(err, REASON_ISOLATION, "cannot leave a process in %s", cgroup);
    }
    return systemd_enter_scope(socket, pool_printf(pool, "sbx-run-%s.scope", id.text),
                               is_root ? slice : NULL, err);
}
