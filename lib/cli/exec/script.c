/* Without a directory the program sees none of the caller's files, but for the script that the
 * command names: ./tool.sh, or tool.py after python3. */
#include <fcntl.h>
#include <string.h>

#include "cli/exec/settings.h"
#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static bool is_interpreter(const char *command)
{
    static const char *const others[] = {"ruby", "perl", "php", "lua", "Rscript", "tsx", "java"};
    return interpreter_language(command) != LINT_NONE ||
           name_index(others, LEN(others), path_basename(command)) >= 0;
}

/* An interpreter's errors quote what it reads, so it is not given just any file. */
static bool looks_like_code(const char *path)
{
    static const char *const extensions[] = {".py", ".sh", ".bash", ".js",  ".mjs", ".cjs", ".ts",
                                             ".rb", ".pl", ".php",  ".lua", ".R",   ".java"};
    const char *extension = strrchr(path_basename(path), '.');
    char start[3];
    return (extension && name_index(extensions, LEN(extensions), extension) >= 0) ||
           (file_read_text(AT_FDCWD, path, start, sizeof start) && is_same_text(start, "#!"));
}

static bool is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

const char **exec_find_script(const struct strings *command)
{
    const char **words = command->items;
    if (!is_interpreter(words[0]))
        return *words[0] != '/' && strchr(words[0], '/') && is_file(words[0]) ? words : NULL;
    for (size_t i = 1; i < command->count && !is_same_text(words[i], "-c"); i++)
        if (*words[i] != '-')
            return is_file(words[i]) && looks_like_code(words[i]) ? &words[i] : NULL;
    return NULL;
}
