/* Private to this directory: the supervisor of one attached command. It allocates nothing. */
#pragma once

#include <termios.h>

#include "sandbox/jail/attach.h"
#include "sandbox/jail/inside.h"

struct attach_buffer {
    size_t len;
    char data[sizeof(struct attach_head) + ATTACH_PAYLOAD_MAX];
};

struct attach_supervisor {
    struct inside inside;  /* first, so that a step can get from there to the rest */
    struct jail_spec spec; /* the program's, with the command's allowance */
    int channel;
    int reports; /* where the failure of a step arrives */
    int signals;
    bool shares_network;
    bool is_memory_sampled;

    struct attach_start start;
    int terminal[2]; /* master and slave, or -1 */
    struct termios terminal_modes;
    int input;
    int outputs[2];
    int64_t file_left;
    pid_t command; /* 0 once it has ended */
    int32_t wait_status;

    struct attach_buffer inbox;
    struct attach_buffer outbox;
    struct attach_buffer pending_input;
    bool owes_input_taken;
    const char *words[ATTACH_WORDS_MAX + 2];
};

/* attach_start.c. Set `inside`, `spec`, `channel`, `shares_network` and `terminal` first. */
_Noreturn void attach_supervise(struct attach_supervisor *supervisor);
/* What ps(1) shows of the caller, in place of the runner's command line. */
void attach_set_title(int proc_fd, const char *title);

/* attach_relay.c */
/* Returns once the socket has ended, or the command has and all of its output is sent. */
void attach_relay(struct attach_supervisor *supervisor);
/* Waits until it is sent. */
void attach_send_last(int channel, enum attach_frame_type type, const void *payload, size_t len);
void attach_resize(int terminal, struct attach_size size);
