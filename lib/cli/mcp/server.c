#include "cli/mcp/server.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/mcp/worker.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/sink.h"

enum { READ_BYTES = 64 * 1024 };
/* A client that reads nothing gets no more than this, and one result, held for it. */
#define BACKLOG_BYTES_MAX ((size_t)(8 * MIB))

struct server {
    struct mcp_protocol protocol;
    struct mcp_worker worker;
    bool has_input;
    enum exit_code exit_code;
    struct mcp_settings *settings;
};

static void read_input(struct server *server)
{
    char piece[READ_BYTES];
    const ssize_t count = read(STDIN_FILENO, piece, sizeof piece);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (count < 0) {
        tool_say("cannot read standard input: %s", strerror(errno));
        server->exit_code = EXIT_USAGE;
    }
    server->has_input = count > 0;
    /* The last line may lack its end. */
    mcp_protocol_feed(&server->protocol,
                      count > 0 ? (struct bytes){piece, (size_t)count} : bytes_of("\n"));
}

static bool write_output(struct server *server)
{
    struct buf *output = &server->protocol.output;
    const ssize_t count = sink_write_some(STDOUT_FILENO, buf_bytes(output));
    if (count < 0 && errno != EPIPE) {
        tool_say("cannot write to standard output: %s", strerror(errno));
        server->exit_code = EXIT_HOST;
    }
    if (count == (ssize_t)output->len)
        buf_free(output);
    else if (count > 0)
        buf_drop_front(output, (size_t)count);
    return count >= 0;
}

static bool take_turn(struct server *server)
{
    struct mcp_protocol *protocol = &server->protocol;
    struct pollfd fds[2 + MCP_WORKER_FDS];
    const bool had_room = protocol->output.len < BACKLOG_BYTES_MAX;
    const bool may_start = had_room && (server->has_input || protocol->first);
    const int64_t worker_ms = mcp_worker_advance(&server->worker, may_start, fds + 2);
    const int64_t protocol_ms = mcp_protocol_tick(protocol, steady_ms());
    if (!write_output(server) || (!server->has_input && !protocol->first && !protocol->output.len))
        return false;

    const bool has_room = protocol->output.len < BACKLOG_BYTES_MAX;
    const bool reads = server->has_input && has_room && !mcp_protocol_is_full(protocol);
    fds[0] = (struct pollfd){reads ? STDIN_FILENO : -1, POLLIN};
    fds[1] = (struct pollfd){protocol->output.len > 0 ? STDOUT_FILENO : -1, POLLOUT};
    const int64_t next_ms = has_room && !had_room ? 0 : MIN(worker_ms, protocol_ms);
    (void)cancel_poll(fds, LEN(fds), next_ms == INT64_MAX ? -1 : poll_timeout_until(next_ms));
    mcp_settings_follow(server->settings);
    if (fds[0].revents)
        read_input(server);
    return !cancel_cause();
}

enum exit_code mcp_serve(struct mcp_settings *settings)
{
    AUTO_POOL struct pool pool = {0};
    struct server server = {{settings}, .has_input = true, .settings = settings};
    struct error err;
    if (!cancel_install(STDOUT_FILENO, &err) ||
        !mcp_worker_open(&pool, &server.protocol, &server.worker, &err)) {
        tool_say("%s", err.message);
        return EXIT_HOST;
    }
    while (take_turn(&server))
        continue;
    const bool is_clean = mcp_worker_close(&server.worker);
    mcp_protocol_free(&server.protocol);
    return is_clean ? server.exit_code : EXIT_HOST;
}
