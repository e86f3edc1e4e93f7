/* What a long-lived tool says and records when its policy's file changes. */
#pragma once

#include "contract/policy/watch.h"
#include "core/os/thread.h"

/* On stderr and in the audit log. `state_path` may be NULL, as in state_open. */
void policy_change_report(const char *state_path, const struct policy_change *change);
/* Hooks that do only that. They read `*state_path` when there is a change. */
struct policy_hooks policy_hooks_reporting(const char **state_path);

/* A thread that looks at the file for a runner that has nothing else to do. */
struct policy_poller {
    struct policy_watch *watch;
    struct stoppable_thread thread;
};

/* If no thread can be made, a change is noticed only when the next contract comes. */
void policy_poller_start(struct policy_poller *poller, struct policy_watch *watch);
