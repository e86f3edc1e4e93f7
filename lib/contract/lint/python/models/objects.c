/* Constants, other names for the same thing, and objects that carry a target. */
#include <stdlib.h>
#include <string.h>

#include "contract/lint/python/models/api.h"
#include "core/base/path.h"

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
    ENVIRONMENT,
    SET_ENVIRONMENT,
    RECORD,
    NAMED_TUPLE,
    ARGUMENT_PARSER,
    OPTION,
    EXIT,
};

#define READ(action, ...) action, 0, API_ATTRIBUTE, __VA_ARGS__
#define SAME_AS(name) READ(ALIAS, "", name)
#define MAKES(type, argument) OBJECT, 0, 0, argument, type

/* clang-format off */
static const struct api rows[] = {
    {"builtins", "print repr id hash help dir callable hasattr isinstance issubclass format",
     NOTHING, 0, API_NOESCAPE | API_UNIONS},
    {"inspect", "signature getdoc getsource getmodule getfullargspec isbuiltin isfunction isclass",
     NOTHING, 0, API_NOESCAPE | API_UNIONS},
    {"re regex", "compile", NOTHING, 0, API_UNIONS}, /* a star import hides the builtin */
    {"typing", "cast", ARGUMENT, 0, API_NOESCAPE | API_UNIONS, "1"},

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
    {"os", "getenv", ENVIRONMENT, 0, 0, "0 key", "1 default"},
    {"os.environ", "get setdefault __getitem__", ENVIRONMENT, 0, 0, "0 key", "1 default"},
    {"os.environ", "__setitem__", SET_ENVIRONMENT, 0, API_UNIONS, "0", "1"},

    {"requests requests.sessions", "Session", OBJECT, 0, API_TYPE, "", "requests.Session"},
    {"requests_cache cloudscraper", "CachedSession create_scraper", MAKES("requests.Session", "")},
    {"httpx", "Client", MAKES("httpx.Client", "base_url")},
    {"aiohttp aiohttp.client", "ClientSession", MAKES("aiohttp.ClientSession", "0 base_url")},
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
    {"file directory", "name", READ(INNER, "")},
    {"directory", "__enter__", INNER},
    {"url", "geturl", INNER},
    {"importlib.util", "find_spec", MAKES("importlib.machinery.ModuleSpec", "")},
    {"importlib.machinery.ModuleSpec", "loader", READ(ARGUMENT, "self")},
    {"string", "Template", ARGUMENT, 0, API_UNIONS, "0"},
    {"collections", "namedtuple", NAMED_TUPLE, 0, 0, "1 field_names"},
    {"httpx yarl", "URL", ARGUMENT, 0, API_UNIONS, "0"},
    {"request", "prepare", ARGUMENT, 0, API_UNIONS, "self"},
    {"requests.Session", "prepare_request", ARGUMENT, 0, API_UNIONS, "0"},
    {"contextlib copy tqdm tqdm.auto asyncio", "closing nullcontext copy deepcopy tqdm run",
     ARGUMENT, 0, API_UNIONS, "0"},
    {"*", "enter_async_context", ARGUMENT, 0, API_UNIONS, "0"},
    {"dataclasses pydantic", "field Field", ARGUMENT, 0, API_UNIONS, "0 default"},
    {"types argparse", "SimpleNamespace Namespace", RECORD, 0, API_UNIONS},
    {"argparse", "ArgumentParser", ARGUMENT_PARSER, 0, API_UNIONS},
    {"argparse.ArgumentParser", "add_argument", OPTION, 0, API_UNIONS, "default"},
    {"argparse.ArgumentParser", "parse_args", INNER},

    {"*", "__call__", READ(ARGUMENT, "self")},
    {"builtins sys os", "exit quit _exit", EXIT, 0, API_UNIONS},
};
/* clang-format on */

static const struct value *named_tuple(struct analysis *a, const struct value *names)
{
    struct values fields = {0};
    if (is_whole_text(names)) {
        char *text = arena_strndup(a->arena, names->text.start.data, names->text.start.len);
        for (const char *name; (name = strsep(&text, ", "));)
            if (*name)
                ARENA_PUSH(a->arena, &fields, py_literal(a, name));
    } else if (py_is_exact_list(names) && py_spend(a, names->container->count)) {
        for (size_t i = 0; i < names->container->count; i++)
            ARENA_PUSH(a->arena, &fields, py_text(a, text_of(names->container->items[i].value)));
    }
    return fields.count > 0 ? py_record_class(a, fields) : NULL;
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
    char *name = arena_strndup(a->arena, flag->text.start.data, flag->text.start.len);
    name += strspn(name, "-");
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const struct value *default_value = call->first;
    const struct value *type = py_argument(call, "type");
    if (type && type->kind == VALUE_LIBRARY && is_text(default_value))
        default_value = py_call_with(a, type, default_value);
    py_set_attribute(a, call->inner, py_symbol(a, name), py_join(a, &py_unknown, default_value));
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *value;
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
        return call->first;
    case OBJECT:
        return py_object(a, call->api->detail, call->first);
    case INNER:
        return call->inner;
    case OWN_FILE: {
        /* A file that is scanned from elsewhere would run from the top of the workspace. */
        bool is_inside = *a->path != '/' && !strstr(a->path, "../");
        return py_join_path(a, py_literal(a, JAIL_WORKSPACE),
                            py_literal(a, is_inside ? a->path : path_basename(a->path)));
    }
    case ENVIRONMENT: /* the sandbox's is built from nothing, so a default is likely to be used */
        value = is_whole_text(call->first) ? py_lookup(a, a->environment, call->first) : NULL;
        return value ? value : py_join(a, &py_unknown, py_argument(call, call->api->detail));
    case SET_ENVIRONMENT:
        if (is_whole_text(call->first))
            py_put(a, a->environment, call->first, call->second);
        return NULL;
    case NAMED_TUPLE:
        return named_tuple(a, call->first);
    case RECORD:
        value = py_new_instance(a, NULL);
        for (size_t i = 0; i < call->arguments->count; i++)
            if (call->arguments->items[i].keyword)
                py_set_attribute(a, value, call->arguments->items[i].keyword,
                                 call->arguments->items[i].value);
        return value;
    case ARGUMENT_PARSER:
        return py_object(a, "argparse.ArgumentParser", py_new_instance(a, NULL));
    case OPTION:
        add_option(a, call);
        return NULL;
    case EXIT:
        a->flow = FLOW_LEAVE;
        return NULL;
    default:
        return NULL;
    }
}

const struct api_table py_object_apis = {rows, LEN(rows), act};
