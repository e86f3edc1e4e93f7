/* Constants, other names for the same thing, objects that carry a target, and reflection. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "lint/python/api.h"

enum action {
    NOTHING,
    ALIAS,  /* of `detail` */
    ITSELF, /* has a row so that a star import brings it */
    TEXT,   /* `detail` */
    NUMBER, /* `detail` */
    ARGUMENT,
    OBJECT, /* of the type `detail`, around the argument */
    INNER,
    OWN_FILE,
    OWN_MODULE,
    ENVIRONMENT,
    MODULE,
    GETATTR, /* `detail` is the name */
    SETATTR,
    NAMESPACE,
    LOCALS,
    GLOBALS,
    BUILTINS,
    CLASS,
    SUPER,
    ROLE,
    RECORD,
    OPTION,
    EXIT,
};

#define READ(action, ...) action, 0, API_ATTRIBUTE, __VA_ARGS__
#define SAME_AS(name) READ(ALIAS, "", name)
#define MAKES(type, argument) OBJECT, 0, 0, argument, type

/* clang-format off */
static const struct api rows[] = {
    {"builtins", "print repr id hash help dir callable hasattr isinstance issubclass format",
     NOTHING, 0, API_INSPECTS | API_UNSPLIT},
    {"inspect", "signature getdoc getsource getmodule getfullargspec isbuiltin isfunction isclass",
     NOTHING, 0, API_INSPECTS | API_UNSPLIT},
    {"re regex", "compile", NOTHING, 0, API_UNSPLIT}, /* a star import hides the builtin */
    {"typing", "cast", ARGUMENT, 0, API_INSPECTS | API_UNSPLIT, "1"},

    {"builtins", "posix nt", SAME_AS("os")},
    {"builtins", "posixpath", SAME_AS("os.path")},
    {"builtins", "_socket", SAME_AS("socket")},
    {"builtins", "urllib2", SAME_AS("urllib.request")},
    {"six.moves", "urllib", SAME_AS("urllib")},
    {"os", "path environ", READ(ITSELF, "")},
    {"sys", "modules", READ(ITSELF, "")},
    {"ctypes", "cdll pydll windll oledll pythonapi", READ(ITSELF, "")},
    {"pathlib anyio", "PosixPath PurePath PurePosixPath", SAME_AS("pathlib.Path")},
    {"requests requests.sessions", "session", SAME_AS("requests.Session")},
    {"httpx", "AsyncClient", SAME_AS("httpx.Client")},

    {"os os.path", "sep", READ(TEXT, "", "/")},
    {"pathlib.Path", "root anchor", READ(TEXT, "", "/")},
    {"os os.path", "pardir", READ(TEXT, "", "..")},
    {"os os.path", "curdir", READ(TEXT, "", ".")},
    {"os os.path", "devnull", READ(TEXT, "", "/dev/null")},
    {"tempfile", "gettempdir", TEXT, 0, 0, "", "/tmp"},
    {"tempfile", "mktemp", TEXT, 0, 0, "", "/tmp/tmp"},
    {"socket", "gethostname getfqdn", TEXT, 0, 0, "", "localhost"},
    {"os", "O_WRONLY O_RDWR O_CREAT O_TRUNC O_APPEND O_TMPFILE", READ(NUMBER, "", "1")},
    {"os", "O_RDONLY O_EXCL O_CLOEXEC O_NOFOLLOW O_NONBLOCK O_DIRECTORY O_PATH O_NOCTTY O_SYNC",
     READ(NUMBER, "", "0")},
    {"builtins", "__file__", READ(OWN_FILE, "")},
    {"builtins", "__main__", READ(OWN_MODULE, "")},
    {"os", "getenv", ENVIRONMENT, 0, 0, "0 key", "1 default"},
    {"os.environ", "get setdefault __getitem__", ENVIRONMENT, 0, 0, "0 key", "1 default"},

    {"requests requests.sessions", "Session", OBJECT, 0, API_TYPE, "", "requests.Session"},
    {"requests_cache cloudscraper", "CachedSession create_scraper", MAKES("requests.Session", "")},
    {"httpx", "Client", MAKES("httpx.Client", "base_url")},
    {"aiohttp", "ClientSession", MAKES("aiohttp.ClientSession", "0 base_url")},
    {"urllib3", "PoolManager ProxyManager", MAKES("urllib3.PoolManager", "")},
    {"httplib2", "Http", MAKES("httplib2.Http", "")},
    {"pycurl", "Curl", MAKES("pycurl.Curl", "")},
    {"paramiko", "SSHClient", MAKES("client", "")},
    {"urllib.request", "build_opener URLopener FancyURLopener",
     MAKES("urllib.request.OpenerDirector", "")},
    {"urllib.parse", "urlparse urlsplit", MAKES("url", "0 url")},
    {"socket", "socket", OBJECT, 0, API_TYPE, "", "socket.socket"},
    {"*", "wrap_socket", MAKES("socket.socket", "")},
    {"asyncio", "get_event_loop get_running_loop new_event_loop",
     MAKES("asyncio.AbstractEventLoop", "")},
    {"io", "StringIO BytesIO", MAKES("file", "")},
    {"sys", "stdout stderr", READ(OBJECT, "", "file")},
    {"file", "buffer", READ(ARGUMENT, "self")},
    {"xml.etree.ElementTree lxml.etree", "ElementTree parse",
     MAKES("xml.etree.ElementTree.ElementTree", "")},
    {"cProfile profile", "Profile", MAKES("cProfile.Profile", "")},
    {"pdb bdb trace", "Pdb Bdb Trace", MAKES("pdb.Pdb", "")},
    {"builtins IPython", "get_ipython", MAKES("IPython.InteractiveShell", "")},
    {"file folder", "name", READ(INNER, "")},
    {"folder", "__enter__", INNER},
    {"url", "geturl", INNER},
    {"httpx yarl", "URL", ARGUMENT, 0, API_UNSPLIT, "0"},
    {"request", "prepare", ARGUMENT, 0, API_UNSPLIT, "self"},
    {"requests.Session", "prepare_request", ARGUMENT, 0, API_UNSPLIT, "0"},
    {"contextlib copy tqdm tqdm.auto asyncio", "closing nullcontext copy deepcopy tqdm run",
     ARGUMENT, 0, API_UNSPLIT, "0"},
    {"*", "enter_context enter_async_context", ARGUMENT, 0, API_UNSPLIT, "0"},
    {"dataclasses pydantic", "field Field", ARGUMENT, 0, API_UNSPLIT, "0 default"},
    {"types argparse", "SimpleNamespace Namespace", RECORD, 0, API_UNSPLIT},
    {"argparse", "ArgumentParser", RECORD, 0, API_UNSPLIT, "", "argparse.ArgumentParser"},
    {"argparse.ArgumentParser", "add_argument", OPTION, 0, API_UNSPLIT, "default"},
    {"argparse.ArgumentParser", "parse_args", INNER},

    {"sys.modules", "get __getitem__", MODULE, 0, 0, "0"},
    {"builtins", "getattr", GETATTR, 0, 0, "0", "1"},
    {"inspect", "getattr_static", GETATTR, 0, 0, "0", "1"},
    {"*", "__getattribute__", GETATTR, 0, 0, "self", "0"},
    {"builtins", "setattr", SETATTR, 0, API_UNSPLIT, "0", "1"},
    {"*", "__dict__", READ(NAMESPACE, "self")},
    {"*", "__call__", READ(ARGUMENT, "self")},
    {"*", "__self__", READ(BUILTINS, "self")},
    {"*", "f_globals", READ(GLOBALS, "")},
    {"*", "__class__", READ(CLASS, "self")},
    {"builtins", "type", CLASS, 0, API_INSPECTS, "0"},
    {"builtins", "vars locals", LOCALS, 0, 0, "0"},
    {"builtins", "globals", GLOBALS},
    {"builtins", "super", SUPER},
    {"builtins functools", "staticmethod classmethod property cached_property", ROLE, 0,
     API_UNSPLIT, "0"},
    {"builtins sys os", "exit quit _exit", EXIT, 0, API_UNSPLIT},
};
/* clang-format on */

/* The sandbox's environment is built from nothing, so a default is likely to be used. */
static const struct value *environment(struct analysis *a, const struct library_call *call)
{
    const struct value *name = py_subject(call);
    if (py_equals(name, py_literal(a, "HOME")) == TRUTH_YES)
        return py_literal(a, JAIL_HOME);
    return py_either(a, &py_unknown, py_argument(call, call->api->detail));
}

/* A file that is scanned from elsewhere would run from the top of the workspace. */
static const struct value *own_file(struct analysis *a)
{
    bool is_inside = *a->path != '/' && !strstr(a->path, "../");
    return py_join_path(a, py_literal(a, JAIL_WORKSPACE),
                        py_literal(a, is_inside ? a->path : path_basename(a->path)));
}

static const struct value *own_module(struct analysis *a)
{
    return py_new(a, (struct value){VALUE_FRAME, .frame = &a->globals});
}

static const struct value *module_named(struct analysis *a, const struct value *name)
{
    if (name->kind == VALUE_LIBRARY && py_symbol_is(name->library->name, "__name__"))
        return own_module(a);
    a->sightings++;
    return is_whole_text(name) ? py_import(a, name->text.start) : NULL;
}

static const struct value *get_attribute(struct analysis *a, const struct library_call *call)
{
    const struct value *name = or_unknown(py_argument(call, call->api->detail));
    const struct value *value = py_getattr(a, py_subject(call), name);
    const struct value *otherwise = py_argument(call, "2");
    return value == &py_unknown ? py_either(a, value, otherwise) : value;
}

static const struct value *give_role(const struct library_call *call)
{
    const struct value *value = py_subject(call);
    const char *name = py_member_name(call);
    if (value->kind == VALUE_FUNCTION)
        value->function->role = strcmp(name, "staticmethod") == 0  ? ROLE_STATIC
                                : strcmp(name, "classmethod") == 0 ? ROLE_CLASS_METHOD
                                                                   : ROLE_PROPERTY;
    return value;
}

static const struct value *record(struct analysis *a, const struct library_call *call)
{
    const struct value *instance = py_new_instance(a, NULL);
    if (*call->api->detail)
        return py_object(a, call->api->detail, instance);
    for (size_t i = 0; i < call->arguments->count; i++)
        if (call->arguments->items[i].keyword)
            py_set_attribute(a, instance, call->arguments->items[i].keyword,
                             call->arguments->items[i].value);
    return instance;
}

/* Of "-o", "--out-dir", the attribute is out_dir. */
static void add_option(struct analysis *a, const struct library_call *call)
{
    const struct value *flag = or_unknown(py_argument(call, "dest"));
    for (size_t i = 0; !is_text(flag) && i < call->arguments->count; i++)
        if (py_text_starts(or_unknown(py_positional(call->arguments, i)), "--"))
            flag = py_positional(call->arguments, i);
    flag = is_text(flag) ? flag : or_unknown(py_argument(call, "0"));
    if (!is_whole_text(flag))
        return;
    char *name = py_arena_text(a->arena, flag->text.start.data, flag->text.start.len);
    name += strspn(name, "-");
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const struct value *preset = py_subject(call);
    const struct value *type = py_argument(call, "type");
    if (type && type->kind == VALUE_LIBRARY && is_text(preset))
        preset = py_call_with(a, type, preset);
    py_set_attribute(a, py_inner(call), py_symbol(a, name), py_either(a, &py_unknown, preset));
}

static const struct value *reflect(struct analysis *a, const struct library_call *call)
{
    const struct value *subject = py_subject(call);
    switch (call->api->action) {
    case MODULE:
        return module_named(a, subject);
    case GETATTR:
        return get_attribute(a, call);
    case SETATTR:
        py_setattr(a, subject, or_unknown(py_argument(call, call->api->detail)),
                   or_unknown(py_argument(call, "2")));
        return NULL;
    case LOCALS:
        if (call->arguments->count == 0)
            subject = py_new(a, (struct value){VALUE_FRAME, .frame = a->frame});
        return py_pair(a, VALUE_NAMESPACE, NULL, subject);
    case NAMESPACE:
        return py_pair(a, VALUE_NAMESPACE, NULL, subject);
    case GLOBALS:
        return py_pair(a, VALUE_NAMESPACE, NULL, own_module(a));
    case BUILTINS:
        return subject->kind == VALUE_LIBRARY && subject->library->parent == a->root
                   ? &a->root->value
                   : NULL;
    case CLASS:
        return subject->kind == VALUE_INSTANCE ? subject->instance->own_class : NULL;
    case SUPER:
        subject = or_unknown(a->frame->self);
        bool is_known =
            a->frame->owner && (subject->kind == VALUE_CLASS ||
                                (subject->kind == VALUE_INSTANCE && subject->instance->own_class));
        return is_known ? py_pair(a, VALUE_SUPER, a->frame->owner, subject) : NULL;
    default:
        return NULL;
    }
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    switch (call->api->action) {
    case ALIAS:
        return py_import(a, bytes_of(call->api->detail));
    case ITSELF:
        return &call->callee->value;
    case TEXT:
        return py_literal(a, call->api->detail);
    case NUMBER:
        return py_number(a, strtol(call->api->detail, NULL, 10));
    case ARGUMENT:
        return py_subject(call);
    case OBJECT:
        return py_object(a, call->api->detail, py_subject(call));
    case INNER:
        return py_inner(call);
    case OWN_FILE:
        return own_file(a);
    case OWN_MODULE:
        return own_module(a);
    case ENVIRONMENT:
        return environment(a, call);
    case ROLE:
        return give_role(call);
    case RECORD:
        return record(a, call);
    case OPTION:
        add_option(a, call);
        return NULL;
    case EXIT:
        a->flow = FLOW_LEAVE;
        return NULL;
    default:
        return reflect(a, call);
    }
}

const struct api_table py_object_apis = {rows, LEN(rows), act};
