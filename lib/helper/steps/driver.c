#include "helper/steps/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "core/base/text.h"
#include "core/os/fd.h"

/* A driver comes in a variable, which needs no room on the disk and does not show in ps(1). */
#define SOURCE "_SBX_DRIVER"

static const char *const loaders[STEP_COMMAND][3] = {
    [STEP_PYTHON] = {"-c", "exec(compile(__import__('os').environ['" SOURCE
                           "'].split('\\f')[0], '_sbx_live', 'exec'), {'__name__': '_sbx_live'})"},
    [STEP_JAVASCRIPT] = {"--expose-internals", "-e",
                         "require('vm').compileFunction(process.env." SOURCE
                         ", ['require'], {filename: '_sbx_live'})(require)"},
    [STEP_SHELL] = {"-c", "eval \"$" SOURCE "\"; eval \"$_sbx_loop\""},
};

static bool strings_equal(const struct strings *left, const struct strings *right)
{
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (strcmp(left->items[i], right->items[i]) != 0)
            return false;
    return left->count == right->count;
}

static struct strings strings_copy(struct pool *pool, const struct strings *list)
{
    struct strings copy = {0};
    for (size_t i = 0; i < list->count; i++)
        strings_add(pool, &copy, pool_strdup(pool, list->items[i]));
    return copy;
}

static void remember(struct driver *driver, const struct step_request *request)
{
    pool_free(&driver->pool);
    driver->command = strings_copy(&driver->pool, &request->interpreter);
    driver->env = strings_copy(&driver->pool, &request->env);
}

bool driver_can_take(const struct driver *driver, const struct step_request *request)
{
    return driver->pid > 0 && !driver->link.is_closed && !driver->link.is_garbled &&
           strings_equal(&driver->command, &request->interpreter);
}

void driver_forget(struct driver *driver)
{
    fd_close(&driver->link.from);
    link_free(&driver->link);
    driver->pid = 0;
}

bool driver_start(struct driver *driver, const struct step_request *request, const int stdio[3],
                  struct step_failure *failure)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        *failure = (struct step_failure){ACTION_FORK, errno};
        return false;
    }
    AUTO_FD int near = ends[0], far = ends[1];
    (void)fcntl(near, F_SETFL, O_NONBLOCK);

    AUTO_POOL struct pool pool = {0};
    struct strings argv = strings_copy(&pool, &request->interpreter);
    struct strings env = strings_copy(&pool, &request->env);
    for (size_t i = 0; i < LEN(*loaders) && loaders[request->run.language][i]; i++)
        strings_add(&pool, &argv, loaders[request->run.language][i]);
    strings_add(&pool, &env, pool_printf(&pool, SOURCE "=%s", buf_text(&driver->source)));
    const pid_t pid = process_start(&(struct launch){&argv, &env, stdio, far}, failure);
    if (pid < 0)
        return false;

    if (driver->pid > 0) {
        (void)kill(driver->pid, SIGKILL);
        driver_forget(driver);
    }
    driver->pid = pid;
    driver->has_existed = true;
    driver->link = link_new(near, near);
    (void)fd_take(&near);
    remember(driver, request);
    return true;
}

/* A command of share/inside/live.sh, with one argument and no line feed. */
static void put_shell_command(struct buf *out, enum driver_frame_type type, struct bytes text)
{
    static const char *const commands[] = {
        [DRIVER_UNSET] = "_sbx_unset ",         [DRIVER_SET] = "_sbx_set ",
        [DRIVER_ARGUMENT] = "set -- \"$@\" ",   [DRIVER_ENTRYPOINT] = "_sbx_entrypoint=",
        [DRIVER_CODE] = "_sbx_code=$_sbx_code", [DRIVER_RUN] = "_sbx_name=",
    };
    buf_printf(out, "%s'", commands[type]);
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\'')
            buf_add_text(out, "'\\''");
        else if (text.data[i] == '\n')
            buf_add_text(out, "'\"$_sbx_newline\"'");
        else if (text.data[i])
            buf_add_char(out, text.data[i]);
    buf_add_text(out, type == DRIVER_RUN ? "'\n" : "';");
}

static void put(struct driver *driver, const struct step_request *request,
                enum driver_frame_type type, struct bytes text)
{
    if (request->run.language == STEP_SHELL)
        put_shell_command(&driver->link.outbox, type, text);
    else
        step_put_text(&driver->link, type, type == DRIVER_RUN && driver->was_interrupted, text);
}

static bool has_name_of(const struct strings *env, const char *variable)
{
    const size_t len = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->items[i], variable, len) == 0)
            return true;
    return false;
}

static void put_env_changes(struct driver *driver, const struct step_request *request)
{
    const struct strings *old = &driver->env, *new = &request->env;
    if (strings_equal(old, new))
        return;
    for (size_t i = 0; i < old->count; i++)
        if (!has_name_of(new, old->items[i]))
            put(driver, request, DRIVER_UNSET, bytes_of(old->items[i]));
    for (size_t i = 0; i < new->count; i++)
        if (!strings_have(old, new->items[i]))
            put(driver, request, DRIVER_SET, bytes_of(new->items[i]));
    remember(driver, request);
}

void driver_send(struct driver *driver, const struct step_request *request)
{
    AUTO_POOL struct pool pool = {0};
    const struct buf *code = &request->code;
    put_env_changes(driver, request);
    for (size_t i = 0; i < request->args.count; i++)
        put(driver, request, DRIVER_ARGUMENT, bytes_of(request->args.items[i]));
    if (request->entrypoint)
        put(driver, request, DRIVER_ENTRYPOINT, bytes_of(request->entrypoint));
    for (size_t at = 0; at < code->len; at += FRAME_CHUNK_BYTES)
        put(driver, request, DRIVER_CODE,
            (struct bytes){code->data + at, MIN(code->len - at, FRAME_CHUNK_BYTES)});
    put(driver, request, DRIVER_RUN,
        bytes_of(pool_printf(&pool, "<step %" PRId64 ">", request->run.number)));
}
