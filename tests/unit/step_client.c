/* step_client COMMAND... < STEPS: runs steps in the step server that COMMAND starts. Each line of
 * stdin is a step as a JSON object, and each line of stdout is how one ended. */
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/live/step_connection.h"

enum { PATIENCE_MS = 20000, SHOWN_BYTES_MAX = 4 * MIB };

static int to_server, from_server;

static void require(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(2);
    }
}

static pid_t start_server(char *argv[])
{
    int in[2], out[2];
    require(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0, "pipe");
    const pid_t pid = fork();
    if (pid == 0) {
        if (dup2(in[0], 0) == 0 && dup2(out[1], 1) == 1)
            execvp(argv[0], argv);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    to_server = in[1];
    from_server = out[0];
    require(pid > 0 && fcntl(to_server, F_SETFL, O_NONBLOCK) == 0 &&
                fcntl(from_server, F_SETFL, O_NONBLOCK) == 0,
            "fork");
    return pid;
}

static struct bytes text_at(const json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);
    return (struct bytes){json_string_value(text), json_string_length(text)};
}

static int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static struct strings strings_at(struct pool *pool, const json_t *object, const char *key)
{
    struct strings list = {0};
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings_add(pool, &list, json_string_value(json_array_get(array, i)));
    return list;
}

/* Each is {path, and one of text, zeros, link and dir, and perhaps mode and time}. */
static struct files files_at(struct pool *pool, const json_t *object, const char *key)
{
    struct files files = {0};
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        struct file file = {text_at(item, "path").data, text_at(item, "text")};
        const size_t zeros = (size_t)number_at(item, "zeros");
        if (zeros)
            file.content = (struct bytes){pool_adopt(pool, calloc(zeros, 1), free), zeros};
        if (json_object_get(item, "dir"))
            file.kind = FILE_DIR;
        if (json_object_get(item, "link"))
            file = (struct file){file.path, text_at(item, "link"), .kind = FILE_LINK};
        if (json_object_get(item, "time"))
            file.stamp = (struct file_stamp){true, (unsigned)number_at(item, "mode"),
                                             number_at(item, "time") * 1000000000, true};
        POOL_PUSH(pool, &files, file);
    }
    return files;
}

static struct step_program read_program(struct pool *pool, const json_t *step, int64_t number)
{
    static const char *const languages[] = {"python", "javascript", "shell", "command"};
    const int language =
        name_index(languages, LEN(languages), text_at(step, "language").data ?: "");
    return (struct step_program){language < 0 ? STEP_COMMAND : (enum step_language)language,
                                 number,
                                 strings_at(pool, step, "interpreter"),
                                 text_at(step, "code"),
                                 text_at(step, "entrypoint").data,
                                 strings_at(pool, step, "args"),
                                 strings_at(pool, step, "env"),
                                 strings_at(pool, step, "removals"),
                                 files_at(pool, step, "files"),
                                 files_at(pool, step, "inputs"),
                                 files_at(pool, step, "home_files"),
                                 text_at(step, "stdin")};
}

static void set_text(json_t *object, const char *key, struct bytes text)
{
    AUTO_BUF struct buf repaired = {0};
    text_add_repaired(&repaired, (struct bytes){text.data, MIN(text.len, SHOWN_BYTES_MAX)});
    json_object_set_new(object, key,
                        text.data ? json_stringn(buf_text(&repaired), repaired.len) : json_null());
}

static void print_outcome(const struct step_outcome *outcome, const struct buf outputs[2],
                          int64_t took_us)
{
    static const char *const stages[] = {"sending", "running", "done", "failed", "broken"};
    const int status = outcome->wait_status;
    json_t *line = json_pack("{ss si si sb sb sb sI}", "stage", stages[outcome->stage], "code",
                             WIFEXITED(status) ? WEXITSTATUS(status) : -1, "signal",
                             WIFSIGNALED(status) ? WTERMSIG(status) : 0, "interrupted",
                             outcome->was_interrupted, "lost", outcome->has_lost_variables, "ended",
                             outcome->has_ended_interpreter, "us", (json_int_t)took_us);
    set_text(line, "stdout", (struct bytes){buf_text(&outputs[0]), outputs[0].len});
    set_text(line, "stderr", (struct bytes){buf_text(&outputs[1]), outputs[1].len});
    set_text(line, "value", outcome->value);
    set_text(line, "name", outcome->exception_name);
    set_text(line, "message", outcome->exception_message);
    set_text(line, "traceback", outcome->exception_traceback);
    if (outcome->stage > STEP_DONE) {
        set_text(line, "reason", bytes_of(reason_name(outcome->failure.reason)));
        set_text(line, "failure", bytes_of(outcome->failure.message));
    }
    require(json_dumpf(line, stdout, JSON_COMPACT) == 0 && puts("") >= 0 && fflush(stdout) == 0,
            "stdout");
    json_decref(line);
}

/* `interrupt_on` is a text to wait for on stdout, and `interrupt_ms` a time after that. With
 * `is_unread`, the output is left in its pipes until the end. */
static const struct step_outcome *await_end(struct step_connection *connection, int events,
                                            const json_t *step, const int readers[2],
                                            struct buf outputs[2])
{
    const int64_t deadline_ms = steady_ms() + PATIENCE_MS;
    const char *cue = text_at(step, "interrupt_on").data;
    const bool is_read = !json_object_get(step, "is_unread");
    int64_t interrupt_ms = INT64_MAX;
    for (;;) {
        if (cue && strstr(buf_text(&outputs[0]), cue)) {
            interrupt_ms = steady_ms() + number_at(step, "interrupt_ms");
            cue = NULL;
        }
        if (steady_ms() >= interrupt_ms) {
            step_connection_interrupt(connection);
            interrupt_ms = INT64_MAX;
        }
        int64_t next_ms;
        const struct step_outcome *outcome = step_connection_advance(connection, &next_ms);
        if (outcome->stage >= STEP_DONE || steady_ms() >= deadline_ms)
            return outcome;
        struct pollfd fds[] = {{is_read ? readers[0] : -1, POLLIN},
                               {is_read ? readers[1] : -1, POLLIN},
                               {events, POLLIN}};
        (void)poll(fds, LEN(fds), poll_timeout_until(MIN(MIN(next_ms, interrupt_ms), deadline_ms)));
        for (size_t i = 0; i < 2; i++)
            if (fds[i].revents)
                (void)!fd_read_all(readers[i], MIB, &outputs[i]);
    }
}

static void run_step(const json_t *step, int64_t number)
{
    AUTO_POOL struct pool pool = {0};
    const struct step_program program = read_program(&pool, step, number);
    const int64_t began_us = steady_us();
    struct error err;
    int events, readers[2], writers[2];
    struct step_connection *connection =
        step_connection_open(&pool, to_server, from_server, &events, &err);
    require(connection != NULL, "open");
    for (size_t i = 0; i < 2; i++) {
        int ends[2];
        require(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0, "pipe");
        readers[i] = fd_keep(&pool, ends[0]);
        writers[i] = ends[1];
    }
    struct buf outputs[2] = {0};
    const struct files stored = files_at(&pool, step, "restore");
    const struct step_outcome *outcome = NULL;
    if (stored.count > 0) {
        step_connection_restore(connection, &stored);
        outcome = await_end(connection, events, NULL, readers, outputs);
    }
    if (!outcome || outcome->stage == STEP_DONE) {
        step_connection_start(connection, &program, writers);
        outcome = await_end(connection, events, step, readers, outputs);
    }
    const struct buf *unsent[2];
    step_connection_close(connection, unsent);
    for (size_t i = 0; i < 2; i++) {
        (void)!fd_read_all(readers[i], MIB, &outputs[i]);
        buf_add(&outputs[i], buf_text(unsent[i]), unsent[i]->len);
    }
    print_outcome(outcome, outputs, steady_us() - began_us);
    buf_free(&outputs[0]);
    buf_free(&outputs[1]);
}

int main(int argc, char *argv[])
{
    require(argc > 1, "usage");
    const pid_t server = start_server(argv + 1);
    (void)signal(SIGPIPE, SIG_IGN);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (int64_t number = 1; getline(&line, &size, stdin) > 0; number++) {
        json_t *step = json_loads(line, JSON_ALLOW_NUL, NULL);
        require(step != NULL, "a line is not JSON");
        run_step(step, number);
        json_decref(step);
    }
    close(to_server);
    int status;
    return waitpid(server, &status, 0) == server && status == 0 ? 0 : 1;
}
