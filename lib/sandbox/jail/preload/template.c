/* What only a template, and each child of one, has to do. */
#include <errno.h>
#include <string.h>
#include <sys/inotify.h>

#include "sandbox/jail/preload/glue.h"

/* A new file is also written or moved. Without IN_CREATE, a new __pycache__ goes unnoticed. */
enum {
    FILE_CHANGES = IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF,
    ALL_CHANGES = FILE_CHANGES | IN_CREATE,
};

static bool is_child;

static void watch(int inotify, const char *function, uint32_t changes)
{
    AUTO_OBJECT PyObject *paths = glue_call(GLUE_TEMPLATE, function, "()");
    for (ssize_t i = 0; i < PyList_Size(paths); i++) {
        const char *path = PyBytes_AsString(PyList_GetItem(paths, i));
        if (inotify_add_watch(inotify, path, changes | IN_MASK_ADD) < 0 && errno != ENOENT &&
            errno != ENOTDIR && errno != EACCES)
            preload_fail("cannot watch %s for changes: %s", path,
                         errno == ENOSPC ? "fs.inotify.max_user_watches is too low"
                                         : strerror(errno));
    }
}

static int watch_loaded_files(void)
{
    const int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        preload_fail("cannot watch Python's files for changes: %s",
                     errno == EMFILE ? "fs.inotify.max_user_instances is too low"
                                     : strerror(errno));
    watch(inotify, "search_path", ALL_CHANGES);
    watch(inotify, "loaded_directories", FILE_CHANGES);
    AUTO_OBJECT PyObject *has_changed =
        glue_call(GLUE_TEMPLATE, "has_changed_since", "(L)", preload_started_ns);
    /* The end of a watch is an event too. */
    if (PyObject_IsTrue(has_changed) &&
        inotify_rm_watch(inotify, inotify_add_watch(inotify, "/", IN_DELETE_SELF)) != 0)
        preload_fail("Python's files changed during the imports");
    return inotify;
}

int preload_prepare_template(int socket)
{
    Py_DecRef(glue_call(GLUE_TEMPLATE, "prepare_template", "(i)", socket));
    Py_DecRef(glue_call(GLUE_RANDOM, "find_generators", "()"));
    const int inotify = watch_loaded_files();
    heap_freeze();
    run_rehearse();
    exit_rehearse();
    return inotify;
}

void template_remove_files(void)
{
    if (is_child)
        Py_DecRef(glue_call(GLUE_TEMPLATE, "remove_files", "()"));
}

void preload_prepare_child(void)
{
    is_child = true;
    Py_DecRef(glue_call(GLUE_TEMPLATE, "prepare_child", "()"));
    Py_DecRef(glue_call(GLUE_RANDOM, "reseed", "()"));
    /* The first write to each page copies it, which is better done before the run has come. */
    run_rehearse();
    exit_rehearse();
}
