/* What writes, moves or deletes files. */
#include <string.h>

#include "contract/lint/python/models/api.h"

enum action {
    WRITE,          /* `detail` is a second target, if there is one */
    WRITE_OR_SEND,  /* it expands "~", and takes a URL too */
    WRITE_OR_HERE,  /* without the argument, into the working directory */
    MAKE_DIRECTORY, /* `detail` lets it be there already */
    OPEN,           /* `detail` is the mode */
    OPEN_TO_WRITE,  /* the same, but it writes unless the mode says otherwise */
    OPEN_BY_FLAGS,
    OPEN_DATABASE,
    EDIT_IN_PLACE,  /* `detail` turns that on */
    MAKE_TEMPORARY, /* `detail` is the type of what it makes, if that is more than a name */
    CONFIGURE_LOGS,
};

/* O_WRONLY and O_RDWR. objects.c gives the first to every flag that changes a file. */
enum { FLAGS_THAT_WRITE = 1 | 2 };

/* clang-format off */
static const struct api rows[] = {
    {"builtins io _io _pyio", "open", OPEN, RULE_WRITE, 0, "0 file", "1 mode"},
    {"io _io", "FileIO", OPEN, RULE_WRITE, 0, "0 file", "1 mode"},
    {"codecs gzip bz2 lzma compression.zstd aiofiles anyio wave fsspec smart_open",
     "open open_file GzipFile BZ2File LZMAFile", OPEN, RULE_WRITE, 0,
     "0 filename file f urlpath uri", "1 mode"},
    {"zipfile", "ZipFile PyZipFile", OPEN, RULE_WRITE, 0, "0 file", "1 mode"},
    {"tarfile tarfile.TarFile", "open TarFile", OPEN, RULE_WRITE, 0, "0 name", "1 mode"},
    {"h5py netCDF4 tables", "File Dataset open_file", OPEN, RULE_WRITE, 0, "0 name filename",
     "1 mode"},
    {"dbm dbm.gnu dbm.ndbm", "open", OPEN, RULE_WRITE, 0, "0 file filename", "1 flag"},
    {"shelve dbm.dumb", "open", OPEN_TO_WRITE, RULE_WRITE, 0, "0 filename file", "1 flag"},
    {"os", "open", OPEN_BY_FLAGS, RULE_WRITE, 0, "0 path", "1 flags"},
    {"sqlite3 sqlite3.dbapi2 aiosqlite duckdb", "connect", OPEN_DATABASE, RULE_WRITE, API_COMMON,
     "0 database"},
    {"fileinput", "input FileInput", EDIT_IN_PLACE, RULE_WRITE, 0, "0 files", "1 inplace"},

    {"os aiofiles.os", "remove unlink rmdir removedirs", WRITE, RULE_DELETE, 0, "0 path name"},
    {"os aiofiles.os", "rename renames replace", WRITE, RULE_MOVE, 0, "0 src old", "1 dst new"},
    {"os aiofiles.os", "mkdir mkfifo mknod truncate utime chmod lchmod chown lchown "
     "setxattr removexattr", WRITE, RULE_WRITE, 0, "0 path name"},
    {"os aiofiles.os", "makedirs", MAKE_DIRECTORY, RULE_WRITE, 0, "0 name", "2 exist_ok"},
    {"os", "link symlink", WRITE, RULE_WRITE, 0, "1 dst"},
    {"shutil", "copy copy2 copyfile copytree copymode copystat", WRITE, RULE_WRITE, 0, "1 dst"},
    {"shutil", "move", WRITE, RULE_MOVE, 0, "0 src", "1 dst"},
    {"shutil", "rmtree", WRITE, RULE_DELETE, 0, "0 path"},
    {"shutil", "chown make_archive", WRITE, RULE_WRITE, 0, "0 path base_name"},
    {"shutil", "unpack_archive", WRITE_OR_HERE, RULE_WRITE, 0, "1 extract_dir"},
    {"distutils.dir_util distutils.file_util", "copy_tree copy_file", WRITE, RULE_WRITE, 0,
     "1 dst"},
    {"send2trash", "send2trash", WRITE, RULE_DELETE, 0, "0 paths"},
    {"*", "extractall", WRITE_OR_HERE, RULE_WRITE, API_COMMON, "0 path"},
    {"file", "extract", WRITE_OR_HERE, RULE_WRITE, 0, "1 path"},

    {"pathlib.Path", "open", OPEN, RULE_WRITE, 0, "self", "0 mode"},
    {"pathlib.Path *", "write_text write_bytes touch symlink_to hardlink_to", WRITE,
     RULE_WRITE, 0, "self"},
    {"pathlib.Path *", "mkdir", MAKE_DIRECTORY, RULE_WRITE, 0, "self", "2 exist_ok"},
    {"pathlib.Path", "chmod lchmod", WRITE, RULE_WRITE, 0, "self"},
    {"pathlib.Path *", "unlink rmdir", WRITE, RULE_DELETE, 0, "self"},
    {"pathlib.Path", "rename replace move move_into", WRITE, RULE_MOVE, 0, "self",
     "0 target target_dir"},
    {"pathlib.Path", "copy copy_into link_to", WRITE, RULE_WRITE, 0, "0 target target_dir"},

    {"tempfile", "mkdtemp", MAKE_TEMPORARY, RULE_WRITE, 0, "2 dir"},
    {"tempfile", "mkstemp", MAKE_TEMPORARY, RULE_WRITE, 0, "2 dir", "tuple"},
    {"tempfile", "TemporaryDirectory", MAKE_TEMPORARY, RULE_WRITE, 0, "2 dir", "directory"},
    {"tempfile", "NamedTemporaryFile TemporaryFile", MAKE_TEMPORARY, RULE_WRITE, 0, "6 dir",
     "file"},
    {"tempfile", "SpooledTemporaryFile", MAKE_TEMPORARY, RULE_WRITE, 0, "7 dir", "file"},
    {"logging", "basicConfig", WRITE, RULE_WRITE, 0, "filename"},
    {"logging logging.handlers", "FileHandler RotatingFileHandler TimedRotatingFileHandler "
     "WatchedFileHandler", WRITE, RULE_WRITE, 0, "0 filename"},
    {"logging.config", "dictConfig", CONFIGURE_LOGS, RULE_WRITE, API_COMMON, "0 config"},
    {"loguru.logger", "add", WRITE, RULE_WRITE, API_COMMON, "0 sink"},
    {"xml.etree.ElementTree.ElementTree", "write", WRITE, RULE_WRITE, 0, "0 file_or_filename"},
    {"mailbox", "mbox Maildir MH", WRITE, RULE_WRITE, 0, "0 path dirname"},
    {"venv", "create", WRITE, RULE_WRITE, 0, "0 env_dir"},
    {"py_compile", "compile", WRITE, RULE_WRITE, 0, "1 cfile"},

    {"*", "to_csv to_json to_parquet to_pickle to_feather to_excel to_hdf to_stata to_orc to_xml",
     WRITE_OR_SEND, RULE_WRITE, 0, "0 path_or_buf path excel_writer"},
    {"*", "to_html to_latex to_markdown to_string to_netcdf to_zarr to_file", WRITE_OR_SEND,
     RULE_WRITE, API_COMMON, "0 buf path filename store"},
    {"*", "write_csv write_parquet write_json write_ndjson write_excel write_html write_image",
     WRITE, RULE_WRITE, API_COMMON, "0 file"},
    {"*", "save tofile save_model save_pretrained save_weights dump_stats", WRITE, RULE_WRITE,
     API_COMMON, "0 fp filename file filepath"},
    {"* matplotlib.pyplot pylab", "savefig imsave print_figure", WRITE, RULE_WRITE, 0,
     "0 fname filename"},
    {"matplotlib.backends.backend_pdf", "PdfPages", WRITE, RULE_WRITE, 0, "0 filename"},
    {"pandas", "ExcelWriter", WRITE_OR_SEND, RULE_WRITE, 0, "0 path"},
    {"pandas", "HDFStore", OPEN_TO_WRITE, RULE_WRITE, 0, "0 path", "1 mode"},
    {"numpy", "save savez savez_compressed savetxt", WRITE, RULE_WRITE, 0, "0 file fname"},
    {"numpy", "memmap", OPEN_TO_WRITE, RULE_WRITE, 0, "0 filename", "2 mode"},
    {"joblib torch pandas pyarrow.parquet", "dump save to_pickle write_table", WRITE, RULE_WRITE, 0,
     "1 filename f where"},
    {"cv2 imageio imageio.v2 imageio.v3 skimage.io tifffile", "imwrite imsave mimsave VideoWriter",
     WRITE, RULE_WRITE, 0, "0 filename uri fname"},
    {"scipy.io scipy.io.wavfile scipy.sparse soundfile", "savemat write save_npz", WRITE,
     RULE_WRITE, 0, "0 file_name filename file"},
    {"xlsxwriter reportlab.pdfgen.canvas reportlab.platypus", "Workbook Canvas SimpleDocTemplate",
     WRITE, RULE_WRITE, 0, "0 filename"},
};
/* clang-format on */

/* A descriptor, an open file or a standard stream. */
static bool is_already_open(const struct value *target)
{
    return target->kind == VALUE_NONE || target->kind == VALUE_NUMBER ||
           target->kind == VALUE_OBJECT;
}

static const struct value *from_cwd(struct analysis *a, const struct library_call *call,
                                    const struct value *path)
{
    if (py_argument(call, "dir_fd dst_dir_fd"))
        return py_join_path(a, &py_unknown, path);
    return text_of(path).start.len ? py_join_path(a, a->cwd.value, path) : path;
}

void py_emit_write(struct analysis *a, const struct library_call *call, const struct value *target)
{
    if (!target && call->arguments->is_open && *call->api->argument <= '9')
        target = &py_unknown;
    a->sensitive_uses++;
    for (size_t i = 0; target && i < option_count(target); i++) {
        if (is_already_open(option_at(target, i)))
            continue;
        const struct value *path = from_cwd(a, call, option_at(target, i));
        for (size_t j = 0; j < option_count(path); j++)
            py_emit_call(a, call,
                         (struct event){EVENT_WRITE, .target = text_of(option_at(path, j))});
    }
}

static bool stays_inside(const struct value *path)
{
    return text_of(path).start.len > 0 && !py_text_has(path, "..") &&
           (!py_text_starts(path, "/") || py_text_starts(path, JAIL_WORKSPACE "/"));
}

/* What may only be reading must not block. */
static void emit_open(struct analysis *a, const struct library_call *call, enum truth writes)
{
    const struct value *path = call->first;
    a->sensitive_uses++;
    if (writes == TRUTH_YES)
        py_emit_write(a, call, py_argument(call, call->api->argument));
    else if (writes == TRUTH_MAYBE && !stays_inside(path) && !is_already_open(path))
        py_emit_write(a, call, &py_unknown);
}

/* Also tarfile's "w:gz", and dbm's "c" and "n". */
static enum truth mode_writes(const struct library_call *call)
{
    const struct value *mode = py_argument(call, call->api->detail);
    if (!mode || mode == &py_none)
        return call->api->action == OPEN_TO_WRITE ? TRUTH_YES : TRUTH_NO;
    struct known_text text = text_of(mode);
    for (size_t i = 0; i < text.start.len && !strchr(":|", text.start.data[i]); i++)
        if (strchr("wax+cn", text.start.data[i]))
            return TRUTH_YES;
    return text.start.len > 0 ? TRUTH_NO : TRUTH_MAYBE;
}

static enum truth flags_write(const struct value *flags)
{
    if (flags->kind == VALUE_NUMBER && (flags->number & FLAGS_THAT_WRITE))
        return TRUTH_YES;
    return flags->kind != VALUE_NUMBER || flags->number < 0 ? TRUTH_MAYBE : TRUTH_NO;
}

/* Connecting may be for reading alone, as it surely is for an input or a mounted data set. */
static const struct value *open_database(struct analysis *a, const struct library_call *call)
{
    const struct value *path = call->first;
    bool is_read_only = py_text_has(path, "mode=ro") || py_text_has(path, "immutable=") ||
                        py_text_has(path, "mode=memory") || py_text_has(path, ":memory:") ||
                        py_truth(or_unknown(py_argument(call, "read_only"))) == TRUTH_YES;
    if (py_text_starts(path, "file:") && path->text.is_whole)
        path = py_substring(a, path, strlen("file:"), path->text.start.len);
    a->sensitive_uses++;
    if (!is_read_only && !stays_inside(path) && !py_text_starts(path, "/data/"))
        py_emit_write(a, call, path);
    return py_object(a, "sqlite3.Connection", &py_unknown);
}

static const struct value *make_temporary(struct analysis *a, const struct library_call *call)
{
    const struct value *dir = py_argument(call, call->api->argument);
    if (!dir || dir == &py_none)
        dir = py_literal(a, "/tmp");
    const struct value *name = py_join_path(a, dir, py_literal(a, "tmp"));
    py_emit_write(a, call, name);
    if (strcmp(call->api->detail, "tuple") == 0)
        return py_tuple_of(a, &py_true, name);
    return *call->api->detail ? py_object(a, call->api->detail, name) : name;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *target = py_argument(call, call->api->argument);
    const struct value *second = py_argument(call, call->api->detail);
    switch ((enum action)call->api->action) {
    case WRITE:
        py_emit_write(a, call, target);
        if (*call->api->detail)
            py_emit_write(a, call, second);
        return NULL;
    case MAKE_DIRECTORY:
        if (!target || !second || py_truth(second) == TRUTH_NO ||
            !path_is_system_directory(text_of(from_cwd(a, call, target))))
            py_emit_write(a, call, target);
        return NULL;
    case WRITE_OR_SEND:
        if (target && py_is_url(target))
            py_emit(a, (struct event){EVENT_REQUEST, RULE_HTTP, call->callee->member, target->text,
                                      "PUT"});
        else
            py_emit_write(a, call, target ? py_expand_user(a, target) : NULL);
        return target ? py_object(a, "file", target) : NULL;
    case WRITE_OR_HERE:
        py_emit_write(a, call, target && target != &py_none ? target : a->cwd.value);
        return NULL;
    case OPEN:
    case OPEN_TO_WRITE:
        emit_open(a, call, mode_writes(call));
        return py_object(a, "file", or_unknown(target));
    case OPEN_BY_FLAGS:
        emit_open(a, call, flags_write(call->second));
        return py_object(a, "file", &py_unknown);
    case OPEN_DATABASE:
        return open_database(a, call);
    case EDIT_IN_PLACE:
        if (target && py_truth(call->second) == TRUTH_YES)
            py_emit_write(a, call, target->kind == VALUE_LIST ? py_element(a, target) : target);
        return NULL;
    case MAKE_TEMPORARY:
        return make_temporary(a, call);
    case CONFIGURE_LOGS: {
        const struct value *handlers = py_item(a, call->first, py_literal(a, "handlers"));
        for (size_t i = 0; handlers->kind == VALUE_DICT && i < handlers->container->count; i++) {
            const struct value *handler = handlers->container->items[i].value;
            if (!py_spend(a, 4))
                break;
            py_emit_write(a, call, py_item(a, handler, py_literal(a, "filename")));
        }
        return NULL;
    }
    }
    return NULL;
}

const struct api_table py_file_apis = {rows, LEN(rows), act};
