#include "kube/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "base/text.h"

enum { RUN_MAX_MS = 120 * 1000, EXIT_LOOK_MS = 10, OUTPUT_MAX = 1024 * 1024 };
enum { OUT, ERR, STREAM_COUNT };

struct child {
    pid_t pid;
    int status;
    struct pollfd pipes[STREAM_COUNT];
    struct buf texts[STREAM_COUNT];
};

static void child_free(struct child *child)
{
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        fd_close(&child->pipes[i].fd);
        buf_free(&child->texts[i]);
    }
}

static void put_cluster(json_t *out, const struct kube_cluster *cluster)
{
    put_text(out, "server", cluster->url);
    if (cluster->tls_server_name)
        put_text(out, "tls-server-name", cluster->tls_server_name);
    if (cluster->skips_verification)
        put(out, "insecure-skip-tls-verify", json_true());
    if (cluster->ca.data)
        put_base64(out, "certificate-authority-data", cluster->ca);
    if (cluster->proxy_url)
        put_text(out, "proxy-url", cluster->proxy_url);
    put(out, "config", json_deep_copy(cluster->plugin_config));
}

static struct strings environment(struct pool *pool, const struct kube_config *config,
                                  bool is_interactive)
{
    const struct kube_plugin *plugin = &config->user.plugin;
    json_auto_t *info = json_pack("{ss ss s{sb}}", "kind", "ExecCredential", "apiVersion",
                                  plugin->api_version, "spec", "interactive", is_interactive);
    if (plugin->wants_cluster)
        put_cluster(put_object(json_object_get(info, "spec"), "cluster"), &config->cluster);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, info);

    struct pairs own = {0};
    pairs_set_all(pool, &own, &plugin->env);
    pairs_set(pool, &own, "KUBERNETES_EXEC_INFO", pool_strndup(pool, line.data, line.len - 1));
    return spawn_environment(pool, &own);
}

/* Returns the end to write to, or -1. */
static int open_pipe(struct pollfd *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *ours = (struct pollfd){ends[0], POLLIN, 0};
    return ends[1];
}

/* Our stdin carries contracts, so the plugin gets it only if it is a terminal. Its stderr may ask
 * someone to log in, so that goes to a terminal where there is one. */
static bool spawn(struct child *child, const struct strings *argv, const struct strings *env,
                  bool is_interactive)
{
    AUTO_FD int output = open_pipe(&child->pipes[OUT]);
    AUTO_FD int errors = open_pipe(&child->pipes[ERR]);
    if (output < 0 || errors < 0)
        return false;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (!is_interactive)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!isatty(STDERR_FILENO))
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int cause = posix_spawnp(&child->pid, argv->items[0], &actions, &attributes,
                             (char *const *)argv->items, (char *const *)env->items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause == 0;
}

static bool read_pipes(struct child *child, struct error *err)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        int *fd = &child->pipes[i].fd;
        char chunk[4096];
        ssize_t count = -1;
        while (*fd >= 0 && (count = read(*fd, chunk, sizeof chunk)) > 0) {
            buf_add(&child->texts[i], chunk, (size_t)count);
            if (child->texts[i].len > OUTPUT_MAX)
                return fail(err, REASON_FORBIDDEN, "it printed more than 1Mi");
        }
        if (count == 0)
            fd_close(fd);
    }
    return true;
}

/* Until it exits, and not until its pipes close: it may leave an agent or a browser behind. */
static bool await_exit(struct child *child, struct patience patience, struct error *err)
{
    patience.wait.deadline_ms = MIN(patience.wait.deadline_ms, steady_ms() + RUN_MAX_MS);
    while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
        if (!read_pipes(child, err) || !patience_lasts(&patience, err))
            return false;
        patience_poll(&patience, child->pipes, STREAM_COUNT, steady_ms() + EXIT_LOOK_MS);
    }
    child->pid = 0;
    return read_pipes(child, err);
}

/* Any form of RFC 3339. */
static bool parse_time(const char *text, int64_t *unix_time_ms)
{
    struct tm time = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    *unix_time_ms = ((int64_t)timegm(&time) - zone.tm_gmtoff) * 1000;
    return rest && !*rest;
}

static struct bytes keep_text(struct pool *pool, const json_t *object, const char *key)
{
    const char *text = doc_text(object, key);
    return text && *text ? bytes_of(pool_strdup(pool, text)) : (struct bytes){0};
}

bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                       struct kube_lease *out, struct error *err)
{
    /* The parser's own message would quote the output, and so perhaps a token. */
    json_auto_t *reply = json_loadb(output.data, output.len, 0, NULL);
    const char *version = doc_text(reply, "apiVersion");
    if (!doc_is(reply, "ExecCredential") || !version || strcmp(version, api_version) != 0)
        return fail(err, REASON_FORBIDDEN, "its output is no ExecCredential of %s", api_version);

    const json_t *status = json_object_get(reply, "status");
    const char *token = keep_text(pool, status, "token").data;
    const char *expiry = doc_text(status, "expirationTimestamp");
    struct kube_lease lease = {
        .proof = {.authorization = token ? pool_printf(pool, "Bearer %s", token) : NULL,
                  .certificate = keep_text(pool, status, "clientCertificateData"),
                  .key = keep_text(pool, status, "clientKeyData")},
        .expires_unix_ms = INT64_MAX,
    };
    if (!lease.proof.certificate.data != !lease.proof.key.data || !(token || lease.proof.key.data))
        return fail(err, REASON_FORBIDDEN, "it must give a token, or a certificate and its key");
    if (token && !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "its token holds a control character");
    if (expiry && !parse_time(expiry, &lease.expires_unix_ms))
        return fail(err, REASON_FORBIDDEN, "its expirationTimestamp is not a time");
    *out = lease;
    return true;
}

static bool fail_with_text(struct error *err, const char *text)
{
    AUTO_BUF struct buf escaped = {0};
    size_t len = strnlen(text, 600);
    text_add_escaped(&escaped, (struct bytes){text, len - (len > 0 && text[len - 1] == '\n')},
                     ESCAPE_LINE_BREAKS);
    return fail(err, REASON_FORBIDDEN, "%s%s%s", err->message, len ? "; " : "", buf_text(&escaped));
}

static bool run(struct pool *pool, const struct kube_config *config,
                const struct patience *patience, struct kube_lease *out, struct error *err)
{
    const struct kube_plugin *plugin = &config->user.plugin;
    bool is_interactive = plugin->interaction != INTERACT_NEVER && isatty(STDIN_FILENO);
    if (plugin->interaction == INTERACT_ALWAYS && !is_interactive)
        return fail(err, REASON_FORBIDDEN,
                    "it needs a terminal on stdin; name the contracts as arguments");

    AUTO_POOL struct pool scratch = {0};
    struct strings env = environment(&scratch, config, is_interactive);
    CLEANUP(child_free) struct child child = {.pipes = {{.fd = -1}, {.fd = -1}}};
    if (!spawn(&child, &plugin->argv, &env, is_interactive)) {
        error_set_errno(err, REASON_FORBIDDEN, "cannot run it");
        return fail_with_text(err, plugin->install_hint ? plugin->install_hint : "");
    }
    if (!await_exit(&child, *patience, err))
        return err->reason != REASON_CANCELLED && fail_with_text(err, buf_text(&child.texts[ERR]));
    if (child.status != 0) {
        bool has_exited = WIFEXITED(child.status);
        error_set(err, REASON_FORBIDDEN, "it ended with %s %d", has_exited ? "code" : "signal",
                  has_exited ? WEXITSTATUS(child.status) : WTERMSIG(child.status));
        return fail_with_text(err, buf_text(&child.texts[ERR]));
    }
    return kube_plugin_parse(pool, plugin->api_version, buf_bytes(&child.texts[OUT]), out, err);
}

bool kube_plugin_run(struct pool *pool, const struct kube_config *config,
                     const struct patience *patience, struct kube_lease *out, struct error *err)
{
    return run(pool, config, patience, out, err) ||
           fail_in(err, "the credential plugin %.200s", config->user.plugin.argv.items[0]);
}
