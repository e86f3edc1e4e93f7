/* What would run if it were opened: executables, scripts, and documents with macros. */
#include <string.h>

#include "helper/inspect/examine.h"

static bool is_executable(const char *media_type)
{
    static const char *const marks[] = {
        "executable",    "x-sharedlib", "x-dosexec",         "x-mach-binary",
        "x-msdownload",  "x-msi",       "x-ms-shortcut",     "java-archive",
        "x-java-applet", "x-bytecode",  "android.package",   "debian.binary-package",
        "x-rpm",         "/wasm",       "x-shockwave-flash",
    };
    for (size_t i = 0; i < LEN(marks); i++)
        if (strstr(media_type, marks[i]))
            return true;
    return false;
}

/* `mark` is lower-case, and is found in UTF-16 too. Its first character is nowhere else in it. */
static bool holds(const struct inspected_file *file, const char *mark)
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    size_t matched = 0;
    struct bytes chunk;
    for (int64_t at = 0; (chunk = chunk_read(file, at, room)).len > 0; at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len; i++) {
            const int c = room[i] >= 'A' && room[i] <= 'Z' ? room[i] + 'a' - 'A' : room[i];
            if (c)
                matched = c == mark[matched] ? matched + 1 : (size_t)(c == *mark);
            if (!mark[matched])
                return true;
        }
    return false;
}

void check_program(const struct inspected_file *file)
{
    if (file_begins(file, "#!") && !file->extension->is_script &&
        !file_begins(file, "#![")) /* the latter is Rust */
        file_note(file, HAZARD_ACTIVE, "is a script");
    else if (file_begins(file, "\177ELF") || is_executable(file->media_type))
        file_note(file, HAZARD_ACTIVE, "is a program");
    else if (file->extension->handling == HANDLED_BY_RUNNING)
        file_note(file, HAZARD_ACTIVE, "has a name that a desktop would run");
    else if (file_begins(file, OLE_MARK) &&
             (holds(file, "vba_project") || holds(file, "ole10native")))
        file_note(file, HAZARD_ACTIVE, "holds macros or an embedded object");
    else if (file_begins(file, "{\\rt") && holds(file, "\\objdata"))
        file_note(file, HAZARD_ACTIVE, "holds an embedded object");
}
