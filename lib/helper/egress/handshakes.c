#include "helper/egress/handshakes.h"

#include <pthread.h>
#include <sys/socket.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, handshake) under_way;

void handshake_begin(struct handshake *handshake)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&under_way, handshake, link);
    pthread_mutex_unlock(&lock);
}

void handshake_end(struct handshake *handshake)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(handshake, link);
    pthread_cond_signal(&one_ended);
    pthread_mutex_unlock(&lock);
}

void handshakes_finish(void)
{
    pthread_mutex_lock(&lock);
    /* A live session's processes outlast their step, and do not hang up. */
    while (!LIST_EMPTY(&under_way)) {
        (void)shutdown(LIST_FIRST(&under_way)->fd, SHUT_RDWR);
        pthread_cond_wait(&one_ended, &lock);
    }
    pthread_mutex_unlock(&lock);
}
