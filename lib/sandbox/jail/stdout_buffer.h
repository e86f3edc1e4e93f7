/* Where Python collects a flood of small writes to stdout: a file in HOME that it maps, so that
 * what it had not yet flushed can be read after a kill. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The inode number of the pipe that the text is meant for follows. */
#define STDOUT_BUFFER_PREFIX ".sbx-stdout-"

struct stdout_buffer {
    uint32_t len;
    char text[4092]; /* one page in all, and less than PIPE_BUF */
};

struct buf;

/* Of a pipe, by either end; 0 if there is none. */
ino_t pipe_inode(int fd);

/* Once the program is dead: appends what it left for that pipe. The file is the program's, so this
 * is no more than any other output. */
void stdout_buffer_recover(int home_fd, ino_t pipe, struct buf *out);
