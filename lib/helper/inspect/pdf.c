/* Actions in PDF. A cross-reference may point anywhere, so names count wherever they stand: in the
 * body, in strings, and in every stream that inflates. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "helper/inspect/examine.h"

enum { HEADER_WITHIN = 1024 };

/* What was seen since the last object ended. */
struct dictionary {
    bool holds_objects;
    bool has_filter;
    bool is_obscured; /* by more than one plain inflation would undo */
    int inflations;
};

struct pdf_lexer {
    const struct inspected_file *file;
    char word[64]; /* a name keeps its slash */
    size_t len;
    bool is_in_data; /* where a short name can turn up by chance */
    struct dictionary dictionary;
};

static void decode_escapes(char *name)
{
    char *to = name;
    for (const char *from = name; *from; from++) {
        if (*from == '#' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
            *to++ = (char)strtol((const char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
}

static void take_name(struct pdf_lexer *lexer, const char *name)
{
    static const struct pair active[] = {
        {"JavaScript", "JavaScript"},
        {"Launch", "a launch action"},
        {"EmbeddedFile", "an embedded file"},
        {"EmbeddedFiles", "an embedded file"},
        {"FileAttachment", "an embedded file"},
        {"RichMedia", "embedded media"},
        {"SubmitForm", "an action that sends data"},
        {"ImportData", "an action that reads a file"},
        {"GoToR", "an action that opens another file"},
        {"GoToE", "an action that opens another file"},
        {"JS", "JavaScript"},
        {"XFA", "an XFA form"},
    };
    static const char *const obscuring[] = {"ASCIIHexDecode",
                                            "ASCII85Decode",
                                            "LZWDecode",
                                            "RunLengthDecode",
                                            "Crypt",
                                            "Predictor",
                                            "DecodeParms",
                                            "AHx",
                                            "A85",
                                            "LZW",
                                            "RL",
                                            "DP"};
    for (size_t i = 0; i < LEN(active); i++)
        if (strcmp(name, active[i].name) == 0 && (strlen(name) > 3 || !lexer->is_in_data))
            file_note(lexer->file, HAZARD_ACTIVE, "holds %s", active[i].value);
    if (strcmp(name, "Encrypt") == 0)
        file_note(lexer->file, HAZARD_UNREADABLE, "is encrypted");
    struct dictionary *dictionary = &lexer->dictionary;
    dictionary->holds_objects |= strcmp(name, "ObjStm") == 0 || strcmp(name, "First") == 0;
    dictionary->has_filter |= strcmp(name, "Filter") == 0;
    dictionary->is_obscured |= name_index(obscuring, LEN(obscuring), name) >= 0;
    dictionary->inflations += strcmp(name, "FlateDecode") == 0 || strcmp(name, "Fl") == 0;
}

/* Returns the keyword that `c` ends, else "". */
static const char *take(struct pdf_lexer *lexer, char c)
{
    if (!strchr(" \t\r\n\f()<>[]{}/%", c)) {
        if (lexer->len < sizeof lexer->word - 1)
            lexer->word[lexer->len++] = c;
        return "";
    }
    const char *keyword = "";
    lexer->word[lexer->len] = '\0';
    if (*lexer->word == '/') {
        decode_escapes(lexer->word);
        take_name(lexer, lexer->word + 1);
    } else if (c != '/') {
        keyword = lexer->word;
    }
    lexer->len = 0;
    if (c == '/')
        lexer->word[lexer->len++] = c;
    return keyword;
}

/* Returns whether a whole zlib stream starts at `offset`, or after a line's end there. */
static bool inflate_at(const struct inspected_file *file, int64_t offset, bool holds_objects)
{
    AUTO_FREE char *in = must_malloc(CHUNK_BYTES);
    AUTO_FREE char *out = must_malloc(CHUNK_BYTES);
    struct pdf_lexer lexer = {file, .is_in_data = !holds_objects};
    struct secret_watch watch = secret_watch_begin(file);
    z_stream stream = {0};
    int outcome = inflateInit(&stream);
    while (outcome == Z_OK) {
        if (stream.avail_in == 0) {
            struct bytes chunk = chunk_read(file, offset, in);
            offset += (int64_t)chunk.len;
            while (stream.total_in == 0 && chunk.len > 0 && strchr(" \r\n", *chunk.data))
                chunk = (struct bytes){chunk.data + 1, chunk.len - 1};
            stream.next_in = (const Bytef *)chunk.data;
            stream.avail_in = (uInt)chunk.len;
        }
        stream.next_out = (Bytef *)out;
        stream.avail_out = CHUNK_BYTES;
        outcome = inflate(&stream, Z_NO_FLUSH);
        const size_t len = CHUNK_BYTES - stream.avail_out;
        if (!file_expand(file, (int64_t)len, file->examination->examiner->max_expanded_bytes))
            break;
        for (size_t i = 0; i < len; i++)
            (void)take(&lexer, out[i]);
        secret_watch_feed(&watch, (struct bytes){out, len});
    }
    (void)take(&lexer, ' ');
    secret_watch_end(&watch);
    (void)inflateEnd(&stream);
    return outcome == Z_STREAM_END;
}

static void take_stream(struct pdf_lexer *lexer, int64_t offset)
{
    const struct dictionary dictionary = lexer->dictionary;
    const bool has_inflated = inflate_at(lexer->file, offset, dictionary.holds_objects);
    const bool is_read = !dictionary.has_filter ||
                         (has_inflated && dictionary.inflations == 1 && !dictionary.is_obscured);
    if (dictionary.holds_objects && !is_read)
        file_note(lexer->file, HAZARD_UNREADABLE,
                  "hides objects in a stream that cannot be decoded");
    lexer->is_in_data = dictionary.has_filter || !dictionary.holds_objects;
}

void check_pdf(const struct inspected_file *file)
{
    const char *bomb = file->examination->verdict.findings[HAZARD_BOMB];
    if (!memmem(file->head.data, MIN(file->head.len, HEADER_WITHIN), "%PDF-", 5) &&
        strcmp(file->media_type, "application/pdf") != 0)
        return;
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    struct pdf_lexer lexer = {file};
    struct bytes chunk;
    for (int64_t at = 0; (chunk = chunk_read(file, at, room)).len > 0; at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len && !*bomb; i++) {
            const char *keyword = take(&lexer, room[i]);
            if (strcmp(keyword, "stream") == 0)
                take_stream(&lexer, at + (int64_t)i + 1);
            else if (strcmp(keyword, "endobj") == 0)
                lexer = (struct pdf_lexer){file};
        }
    (void)take(&lexer, ' ');
}
