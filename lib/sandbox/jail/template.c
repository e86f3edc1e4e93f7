/* The runner's side. */
#include "sandbox/jail/template.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/template_requests.h"

/* Returns the length of the request; 0 if the view does not fit. */
static size_t put_view(struct launch_request *request, const struct view *view)
{
    char *at = request->view;
    for (const struct view_entry *entry = view->items; entry < view->items + view->count; entry++) {
        const size_t room = (size_t)(request->view + sizeof request->view - at);
        if (entry->size || strlen(entry->path) + strlen(entry->source) + 3 > room)
            return 0;
        *at++ = (char)entry->kind;
        at = stpcpy(stpcpy(at, entry->path) + 1, entry->source) + 1;
    }
    return view->count > LAUNCH_VIEW_ENTRIES_MAX ? 0 : (size_t)(at - (char *)request);
}

/* The launcher cannot tell which of the host's are in use, so it is one of many, at random. */
static bool choose_user(const struct jail *template, unsigned *id)
{
    *id = JAIL_ID;
    if (!template->has_spare_ids)
        return true;
    if (getrandom(id, sizeof *id, 0) != sizeof *id)
        return false;
    *id = FIRST_SPARE_ID + *id % SPARE_IDS;
    return true;
}

static bool send_request(const struct jail *template, const struct jail_spec *spec, int control)
{
    AUTO_FREE struct launch_request *request = must_malloc(sizeof *request);
    memset(request, 0, offsetof(struct launch_request, view));
    request->spec = *spec;
    request->spec.view.items = NULL;

    /* To be born in a cgroup takes a right to it, and to enter it only a file that we opened. */
    struct jail_cgroups *cgroups = &request->spec.cgroups;
    AUTO_FD int v2_tasks = -1;
    if (cgroups->v2_dir >= 0) {
        v2_tasks = openat(cgroups->v2_dir, "cgroup.procs", O_WRONLY | O_CLOEXEC);
        if (v2_tasks < 0)
            return false;
        cgroups->task_files[cgroups->task_file_count++] = v2_tasks;
        cgroups->v2_dir = -1;
    }
    int *places[SPEC_FDS_MAX];
    int fds[1 + SPEC_FDS_MAX] = {control};
    const size_t count = spec_fds(&request->spec, places);
    for (size_t i = 0; i < count; i++)
        fds[1 + i] = *places[i];
    const size_t len = put_view(request, &spec->view);
    errno = E2BIG;
    return len > 0 && choose_user(template, &request->user_id) &&
           fds_send(template->control, (struct iovec){request, len}, fds, 1 + count);
}

bool jail_launch(const struct jail *template, const struct jail_spec *spec, int64_t deadline_ms,
                 struct jail *jail, struct jail_report *failure)
{
    static const char step[] = "reach the template's launcher";
    jail->spec = spec;
    int far_end = -1;
    const bool is_sent =
        packet_pair_open(&jail->control, &far_end) && send_request(template, spec, far_end);
    fd_close(&far_end);
    *failure = failure_report(step, NULL, is_sent ? ETIME : errno);
    /* An init that we never hear of ends by itself, when the socket is closed. */
    while (is_sent && !jail_receive(jail, failure) && steady_ms() < deadline_ms)
        (void)poll(&(struct pollfd){jail->control, POLLIN}, 1, poll_timeout_until(deadline_ms));
    if (failure->event == JAIL_GONE)
        *failure = failure_report(step, NULL, ESRCH);
    if (failure->event != JAIL_LAUNCHED)
        return false;
    jail_send_order(jail, template->has_spare_ids ? ORDER_CHANGE_USER : ORDER_KEEP_USER);
    return true;
}

void jail_end_interpreter(const struct jail *template)
{
    jail_send_order(template, ORDER_END_INTERPRETER);
}

bool jail_has_lost_program(const struct jail *jail)
{
    const pid_t program = jail->spec->kind == JAIL_FORKED ? FORK_PID : WARM_PROGRAM_PID;
    return thread_state_at(jail->proc_fd, program) == 'Z';
}
