/* What sbx-agent and a warm pod's Python say to each other, over the socket of ../preload.h:
 *
 *   Python   IMPORTED                      ACCEPTED
 *   agent              struct run_message            GO
 *
 * A Python that cannot serve the run exits instead, and the agent executes the command afresh. So
 * nothing that an import did to its process reaches that command. */
#pragma once

enum preload_message {
    PRELOAD_IMPORTED = 'i',
    PRELOAD_ACCEPTED = 'a',
    PRELOAD_GO = 'g', /* the agent has closed its copies of the program's pipes */
};
