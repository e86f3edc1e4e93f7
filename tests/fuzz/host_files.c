/* What is read from the host: the state directory, keys, /proc, the files that point to a
 * repository or an interpreter, and the channel to the proxy. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/local/cgroup_host.h"
#include "backend/local/dpkg.h"
#include "backend/local/runtime.h"
#include "backend/local/view.h"
#include "contract/source/git_repo.h"
#include "core/base/path.h"
#include "core/crypto/ed25519.h"
#include "core/os/fd.h"
#include "fuzzer.h"
#include "helper/egress/protocol.h"
#include "ops/audit/query.h"
#include "ops/audit/verify.h"
#include "sandbox/jail/sampler.h"
#include "state/audit_origin.h"
#include "state/run_record.h"

/* Writes `name`, which may be one directory deep, in a directory beneath TMPDIR; returns that
 * directory. */
static const char *plant(struct pool *pool, const char *name, struct bytes content)
{
    static char dir[PATH_MAX];
    if (!*dir) {
        (void)snprintf(dir, sizeof dir, "%s/sbx-fuzz-XXXXXX", path_from_env("TMPDIR") ?: "/tmp");
        require(mkdtemp(dir), "there is a scratch directory");
    }
    const char *path = path_join(pool, dir, name);
    (void)mkdir(path_dirname(pool, path), 0700);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd_write_all(fd, content.data, content.len) && ftruncate(fd, (off_t)content.len) == 0,
            "the scratch directory takes a file");
    return dir;
}

static struct state state_with(struct pool *pool, const char *name, struct bytes content)
{
    const char *dir = plant(pool, name, content);
    return (struct state){fd_keep(pool, open(dir, O_RDONLY | O_CLOEXEC)), dir, "id"};
}

static void check_shown(struct bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        require((uint8_t)text.data[i] >= ' ' || text.data[i] == '\n', "text stays text");
}

static void ignore(const char *message)
{
    (void)message;
}

static void ask(const struct state *state, enum query_kind kind, enum query_format format)
{
    AUTO_FD int fd = memfd_create("answers", MFD_CLOEXEC);
    AUTO_BUF struct buf sent = {0};
    struct frame_writer out = {fd};
    const struct log log = {*state, state->path, .is_own = true};
    struct query query = {kind, .format = format, .log = &log, .out = &out, .warn = ignore};
    struct error err;
    require(query_answer(&query, &err), err.message);
    frame_flush(&out);
    require(lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, GIB, &sent), "the answers read back");
    struct frame_header header;
    for (size_t at = 0; at < sent.len; at += sizeof header + header.len) {
        memcpy(&header, sent.data + at, sizeof header);
        check_shown((struct bytes){sent.data + at + sizeof header, header.len});
    }
}

static void try_audit_log(struct pool *pool, struct bytes input)
{
    const struct bytes older = {input.data, input.len / 3};
    plant(pool, "audit/0000000000000001.jsonl", older);
    const struct state state = state_with(
        pool, "audit.jsonl", (struct bytes){older.data + older.len, input.len - older.len});
    struct error err;
    require(verify_log(pool, &state, NULL, &err), err.message);
    plant(pool, "audit.jsonl", input);
    plant(pool, "audit/0000000000000001.jsonl", bytes_of(""));
    require(verify_log(pool, &state, &(struct audit_link){1}, &err), err.message);
    ask(&state, QUERY_RECORDS, AS_TEXT);
    ask(&state, QUERY_RECORDS, AS_OTLP);
    ask(&state, QUERY_ALERTS, AS_TEXT);
    ask(&state, QUERY_METRICS, AS_TEXT);

    /* A writer finds its place in the chain from the last line, whatever that is. */
    json_auto_t *record = json_pack("{ssss}", "kind", "record", "event", "refusal");
    (void)!audit_append(&state, &record, 1, AUDIT_BUFFERED, &err);
}

/* As a checkpoint, and as an archive's manifest. The log's own directory stays without either. */
static void try_audit_origin(struct pool *pool, struct bytes input)
{
    static const char *const names[] = {AUDIT_CHECKPOINT, AUDIT_ARCHIVE_MANIFEST};
    for (size_t i = 0; i < LEN(names); i++) {
        const struct state state = state_with(pool, names[i], input);
        struct audit_origin origin;
        struct error err;
        require(audit_origin_read(pool, &state, &origin) && origin.after.seq >= 0,
                "a log has a start");
        require(verify_log(pool, &state, NULL, &err), err.message);
        require(unlinkat(state.fd, names[i], 0) == 0, "the file goes");
    }
}

static void try_run_record(struct pool *pool, struct bytes input)
{
    const struct run_key key = run_key_of("tenant", sha256_of(bytes_of("")).hex);
    const struct state state = state_with(pool, path_join(pool, "runs", key.text), input);
    struct run_entries runs;
    struct error err;
    require(run_list(pool, &state, &runs, &err) && runs.count == 1, "a damaged run is listed too");
    require(!runs.items->execution_id || (runs.items->tenant_id && runs.items->state),
            "a run that has an id has a tenant and a state");
    ask(&state, QUERY_ACTIVE, AS_TEXT);
}

static void try_state_identity(struct pool *pool, struct bytes input)
{
    struct state state;
    if (state_open(pool, plant(pool, "state.json", input), &state, &(struct error){0}))
        require(state.id, "a state directory has an id");
}

static void try_key(struct pool *pool, struct bytes input)
{
    const char *path = path_join(pool, plant(pool, "key.pem", input), "key.pem");
    struct private_key key;
    struct signature signature;
    struct error err;
    if (private_key_load(path, &key, &err))
        require(ed25519_sign(&key, input, &signature, &err) &&
                    ed25519_verify(&key.public_key, input, &signature, &err),
                err.message);
    (void)!public_key_load(path, &key.public_key, &err);
}

/* A process's stat, then its maps. */
static void try_proc(struct pool *pool, struct bytes input)
{
    plant(pool, "3/stat", bytes_of(take_line(pool, &input)));
    plant(pool, "3/smaps", input);
    AUTO_FD int proc = open(plant(pool, "3/smaps_rollup", input), O_RDONLY | O_CLOEXEC);
    struct sampler sampler = {0};
    sampler_take(&sampler, proc, MIB, 0);
    require(sampler.cpu_us >= 0 && sampler.memory_peak_bytes >= 0, "use is never negative");
}

/* The same text is both the list of cgroups and that of mounts. */
static void try_cgroups(struct pool *pool, struct bytes input)
{
    const struct membership dirs =
        membership_parse(pool, pool_strdup(pool, input.data), pool_strdup(pool, input.data));
    require(!dirs.v2 || strstr(input.data, " - cgroup2 "), "a directory is beneath a mount");
}

/* A linked worktree's .git, then the commondir of the directory "own" beside it. */
static void try_git_pointers(struct pool *pool, struct bytes input)
{
    const char *top = plant(pool, ".git", bytes_of(take_line(pool, &input)));
    plant(pool, "own/commondir", input);
    plant(pool, "own/HEAD", bytes_of(""));
    plant(pool, "common/objects", bytes_of(""));
    plant(pool, "common/refs", bytes_of(""));
    struct git_repo repo;
    if (git_repo_at(&(struct git_reader){pool, &(struct error){0}}, top, &repo) && repo.top)
        require(!strpbrk(repo.common_dir, "\r\n"), "a pointer ends with its line");
}

static void try_virtualenv(struct pool *pool, struct bytes input)
{
    plant(pool, "bin/python", bytes_of(""));
    const char *bin = path_join(pool, plant(pool, "pyvenv.cfg", input), "bin");
    struct view view = {0};
    if (!view_expose_installation(pool, &view, bin, &(struct error){0}))
        return;
    require(view.count > 0, "a virtualenv is shown");
    for (size_t i = 0; i < view.count; i++)
        require(view.items[i].path[1], "the host's root is never shown");
}

static void try_pyenv(struct pool *pool, struct bytes input)
{
    const struct strings versions = pyenv_versions(pool, plant(pool, "version", input), NULL);
    for (size_t i = 0; i < versions.count; i++)
        require(*versions.items[i] != '/' && !strstr(versions.items[i], ".."),
                "a version is beneath pyenv's");
}

/* The same text is dpkg's status, ucf's registry and a package's hashes. */
static void try_dpkg(struct pool *pool, struct bytes input)
{
    plant(pool, "info/p.md5sums", input);
    const char *dir = plant(pool, "status", input);
    const struct dpkg_records records = dpkg_read(pool, dir, path_join(pool, dir, "status"));
    require(!dpkg_shipped(&records, "/etc/a", bytes_of("")) || dpkg_knows(&records, "/etc/a"),
            "what was shipped is known");
}

static void try_proxy_setup(struct pool *pool, struct bytes input)
{
    struct error err;
    struct egress_setup setup = {0};
    struct egress_setup again = {0};
    json_t *doc = doc_keep(pool, doc_parse(input, 1, &err));
    if (doc && setup_from_json(pool, doc, &setup, &err))
        require(setup_from_json(pool, doc_keep(pool, setup_to_json(&setup)), &again, &err) &&
                    again.grants.count == setup.grants.count,
                "a set-up reads back");
}

/* As a message of any type, and as the bytes of an event. */
static void try_proxy_message(struct pool *pool, struct bytes input)
{
    AUTO_FD int runner = -1;
    AUTO_FD int proxy = -1;
    struct error err;
    struct egress_event event = {0};
    memcpy(&event, input.data, MIN(input.len, sizeof event));
    require(channel_open(&runner, &proxy, &err) && channel_send_event(proxy, &event) &&
                channel_next_event(runner, &event) == CHANNEL_EVENT,
            "an event arrives");
    check_shown(bytes_of(pool_printf(pool, "%d %s%s%s%s%s", event.is_allowed, event.host,
                                     event.address, event.method, event.path, event.detail)));

    AUTO_BUF struct buf certificate = {0};
    for (int i = 0; i < 3; i++)
        (void)send(proxy, input.data, input.len, MSG_DONTWAIT);
    fd_close(&proxy);
    (void)!channel_await_ready(runner, &certificate, &err);
    (void)channel_next_event(runner, &event);
    (void)!channel_await_setup(runner, pool, &(struct egress_setup){0}, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {
        {'a', try_audit_log},    {'c', try_cgroups},       {'i', try_state_identity},
        {'k', try_key},          {'m', try_proxy_message}, {'p', try_proc},
        {'r', try_run_record},   {'s', try_proxy_setup},   {'g', try_git_pointers},
        {'v', try_virtualenv},   {'y', try_pyenv},         {'d', try_dpkg},
        {'o', try_audit_origin},
    };
    return try_target(targets, LEN(targets), data, len);
}
