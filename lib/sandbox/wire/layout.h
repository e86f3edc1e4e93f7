/* What the pod's object must provide for sbx-agent. Nothing of a contract's program is in it.
 *
 *   agent    the ConfigMap, mode 0555, read-only at LAYOUT_AGENT_DIR
 *   disk     one emptyDir in memory, with a subPath at each writable place, so that they share
 *            one size
 *   user     a downwardAPI volume of two annotations, with a read-only subPath at /etc/passwd and
 *            one at /etc/group
 *
 * The container's command is {LAYOUT_AGENT_PATH, LAYOUT_SERVE}, with no stdin, terminal or env.
 * The agent must be process 1, so the pod may not share its process namespace. */
#pragma once

#include "core/base/macros.h"

#define LAYOUT_AGENT_DIR "/.sbx/bin"
#define LAYOUT_AGENT_KEY "sbx-agent"
#define LAYOUT_AGENT_PATH LAYOUT_AGENT_DIR "/" LAYOUT_AGENT_KEY
#define LAYOUT_SERVE "serve" /* the argument of the first process */
#define LAYOUT_RELAY "relay" /* and of the one that sbx-pod starts by exec */

#define LAYOUT_HOSTNAME "sandbox"
/* It is a world-writable file on the node's disk. Outside /dev, Landlock keeps the program off. */
#define LAYOUT_TERMINATION_LOG "/.sbx/termination-log"

/* Time for sbx-pod to learn why a pod is being stopped. The program is killed at once. */
enum { LAYOUT_GRACE_SECONDS = 3 };

/* The agent holds this much memory while the program runs, and so has it for an export, however
 * much the workspace has taken. */
#define LAYOUT_RESERVE_BYTES MIB
