#include "run/supervise/traceback.h"

#include <ctype.h>
#include <string.h>

#define HEADING "Traceback (most recent call last):"
#define GROUP_HEADING "  + Exception Group " HEADING
#define GROUP_MARGIN "  | "
#define GROUP_MEMBERS "  +-+-"

/* Where an exception was printed. */
struct sighting {
    const char *start; /* of its chain; NULL: none was found */
    const char *line;  /* that names it, after the frames */
    bool is_group;     /* its lines have a margin, and its members follow */
};

static bool starts(struct bytes text, const char *prefix)
{
    return bytes_start_with(text, bytes_of(prefix));
}

static bool ends(struct bytes text, const char *suffix)
{
    const size_t len = strlen(suffix);
    return text.len >= len && memcmp(text.data + text.len - len, suffix, len) == 0;
}

static struct bytes after(struct bytes text, size_t count)
{
    return (struct bytes){text.data + count, text.len - count};
}

static struct bytes between(const char *start, const char *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

static struct bytes first_line(struct bytes text)
{
    return bytes_take_line(&text);
}

static struct bytes without_margin(struct bytes line, bool is_group)
{
    return is_group && starts(line, GROUP_MARGIN) ? after(line, strlen(GROUP_MARGIN)) : line;
}

/* Whether the line is `  File "ENTRYPOINT", line N` and then `suffix`. */
static bool is_place_in(struct bytes line, const char *entrypoint, const char *suffix)
{
    static const char before[] = "  File \"";
    static const char middle[] = "\", line ";
    if (!starts(line, before) || !ends(after(line, strlen(before)), suffix))
        return false;
    struct bytes path = after(line, strlen(before));
    path.len -= strlen(suffix);
    while (path.len > 0 && isdigit((unsigned char)path.data[path.len - 1]))
        path.len--;
    if (!ends(path, middle))
        return false;
    path.len -= strlen(middle);
    const size_t len = strlen(entrypoint);
    return ends(path, entrypoint) && (path.len == len || path.data[path.len - len - 1] == '/');
}

/* Takes the frames and the line after them off `rest`, and returns where that line starts. */
static const char *skip_frames(struct bytes *rest, bool is_group)
{
    while (rest->len > 0) {
        const struct bytes line = bytes_take_line(rest);
        const struct bytes text = without_margin(line, is_group);
        if (text.len > 0 && *text.data != ' ')
            return line.data;
    }
    return NULL;
}

static bool links_chain(struct bytes line)
{
    return starts(line, "During handling of the above exception, another exception occurred:") ||
           starts(line, "The above exception was the direct cause of the following exception:");
}

/* What `except*` puts around the exceptions that leave it has no frames and no message. */
static bool is_bare_group(struct bytes line, struct bytes rest)
{
    return (starts(line, GROUP_MARGIN "ExceptionGroup:  (") ||
            starts(line, GROUP_MARGIN "BaseExceptionGroup:  (")) &&
           starts(rest, GROUP_MEMBERS);
}

/* A heading may follow what the program wrote without a line's end. NULL if the line has none. */
static const char *heading_in(struct bytes line, bool *is_group)
{
    *is_group = ends(line, GROUP_HEADING);
    if (*is_group)
        return line.data + line.len - strlen(GROUP_HEADING);
    const bool is_members = ends(line, "| " HEADING) || ends(line, "| Exception Group " HEADING);
    return ends(line, HEADING) && !is_members ? line.data + line.len - strlen(HEADING) : NULL;
}

static struct sighting find_last_raised(struct bytes rest, const char *entrypoint)
{
    struct sighting last = {0};
    const char *chain = NULL;
    const char *last_words = rest.data;
    bool is_linked = false;
    while (rest.len > 0) {
        const struct bytes line = bytes_take_line(&rest);
        bool is_group;
        const char *heading = heading_in(line, &is_group);
        if (links_chain(line)) {
            chain = chain ? chain : last_words; /* a cause that was never raised has no heading */
            is_linked = true;
        } else if (is_bare_group(line, rest)) {
            last = (struct sighting){line.data, line.data, true};
        } else if (heading) {
            const bool is_uncaught = is_place_in(without_margin(first_line(rest), is_group),
                                                 entrypoint, ", in <module>");
            const char *named = skip_frames(&rest, is_group);
            chain = is_linked ? chain : heading;
            is_linked = false;
            if (is_uncaught && named)
                last = (struct sighting){chain, named, is_group};
        } else if (line.len > 0) {
            last_words = line.data;
        }
    }
    return last;
}

/* An entrypoint that does not compile has no frames, and for some faults not even a place. */
static struct sighting find_syntax_error(struct bytes rest, const char *entrypoint)
{
    if (starts(rest, "SyntaxError: "))
        return (struct sighting){rest.data, rest.data};
    while (rest.len > 0) {
        const struct bytes line = bytes_take_line(&rest);
        if (!is_place_in(line, entrypoint, ""))
            continue;
        const char *named = skip_frames(&rest, false);
        return (struct sighting){named ? line.data : NULL, named};
    }
    return (struct sighting){0};
}

/* What Python itself goes on to print while it shuts down. */
static bool is_afterword(struct bytes line)
{
    static const char *const openings[] = {
        "Exception ignored ",
        "Exception in thread ",
        "Error in atexit._run_exitfuncs:",
        "Task was destroyed but it is pending!",
        "sys:1: ",
        "<sys>:0: ",
    };
    for (size_t i = 0; i < LEN(openings); i++)
        if (starts(line, openings[i]))
            return true;
    return false;
}

/* From a line that names an exception, to the end of all that was printed of it. */
static struct bytes up_to_afterword(struct bytes text)
{
    struct bytes rest = text;
    (void)bytes_take_line(&rest);
    while (rest.len > 0) {
        const struct bytes line = bytes_take_line(&rest);
        if (is_afterword(line))
            return between(text.data, line.data);
    }
    return text;
}

/* The name, the message and the notes, without margins and without the last line's end. */
static struct bytes summary_of(struct pool *pool, struct bytes rest, bool is_group)
{
    AUTO_BUF struct buf summary = {0};
    for (size_t count = 0; rest.len > 0 && !(is_group && starts(rest, GROUP_MEMBERS)); count++) {
        const struct bytes line = without_margin(bytes_take_line(&rest), is_group);
        buf_add_text(&summary, count > 0 ? "\n" : "");
        buf_add(&summary, line.data, line.len);
    }
    return buf_keep(&summary, pool);
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || (uint8_t)c >= 0x80 || (c && strchr("_.<>", c));
}

struct exception traceback_find(struct pool *pool, struct bytes errors, const char *entrypoint)
{
    struct sighting found = find_last_raised(errors, entrypoint);
    if (!found.start)
        found = find_syntax_error(errors, entrypoint);
    if (!found.start)
        return (struct exception){0};
    const struct bytes printed = up_to_afterword(between(found.line, errors.data + errors.len));
    const struct bytes summary = summary_of(pool, printed, found.is_group);

    size_t len = 0;
    while (len < summary.len && is_in_name(summary.data[len]))
        len++;
    const char *dot = len > 0 ? memrchr(summary.data, '.', len) : NULL;
    const struct bytes name = between(dot ? dot + 1 : summary.data, summary.data + len);
    const struct bytes rest = after(summary, len);
    const size_t gap = starts(rest, ": ") ? 2 : starts(rest, ":") || starts(rest, "\n") ? 1 : 0;
    if (name.len == 0 || (gap == 0 && rest.len > 0))
        return (struct exception){0};
    return (struct exception){name, after(rest, gap),
                              between(found.start, printed.data + printed.len)};
}
