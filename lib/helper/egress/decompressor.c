#include "helper/egress/decompressor.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

static struct {
    bool is_loaded;
    __typeof__(inflateInit2_) *init;
    __typeof__(inflate) *inflate;
    __typeof__(inflateReset) *reset;
    __typeof__(inflateEnd) *end;
} zlib;

/* These two are declared here, so that a build needs neither library. */
static struct {
    bool is_loaded;
    void *(*create)(void *allocate, void *release, void *context);
    int (*decompress)(void *state, size_t *in_len, const char **in, size_t *out_len, char **out,
                      size_t *total);
    void (*destroy)(void *state);
} brotli;

struct zstd_buffer {
    const void *data;
    size_t len;
    size_t at;
};

static struct {
    bool is_loaded;
    void *(*create)(void);
    size_t (*decompress)(void *state, struct zstd_buffer *out, struct zstd_buffer *in);
    unsigned (*is_error)(size_t outcome);
    size_t (*destroy)(void *state);
} zstd;

static void load_libraries(void)
{
    void *library = dlopen("libz.so.1", RTLD_NOW);
    zlib.is_loaded = library && (zlib.init = dlsym(library, "inflateInit2_")) &&
                     (zlib.inflate = dlsym(library, "inflate")) &&
                     (zlib.reset = dlsym(library, "inflateReset")) &&
                     (zlib.end = dlsym(library, "inflateEnd"));
    library = dlopen("libbrotlidec.so.1", RTLD_NOW);
    brotli.is_loaded = library && (brotli.create = dlsym(library, "BrotliDecoderCreateInstance")) &&
                       (brotli.decompress = dlsym(library, "BrotliDecoderDecompressStream")) &&
                       (brotli.destroy = dlsym(library, "BrotliDecoderDestroyInstance"));
    library = dlopen("libzstd.so.1", RTLD_NOW);
    zstd.is_loaded = library && (zstd.create = dlsym(library, "ZSTD_createDStream")) &&
                     (zstd.decompress = dlsym(library, "ZSTD_decompressStream")) &&
                     (zstd.is_error = dlsym(library, "ZSTD_isError")) &&
                     (zstd.destroy = dlsym(library, "ZSTD_freeDStream"));
}

bool coding_parse(const char *name, enum coding *out)
{
    static const char *const names[] = {"gzip", "x-gzip", "deflate", "br", "zstd"};
    for (*out = 0; *out < LEN(names); ++*out)
        if (strcasecmp(name, names[*out]) == 0)
            return true;
    return false;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (decompressor->state && decompressor->coding == CODING_BROTLI) {
        brotli.destroy(decompressor->state);
    } else if (decompressor->state && decompressor->coding == CODING_ZSTD) {
        zstd.destroy(decompressor->state);
    } else if (decompressor->state) {
        zlib.end(decompressor->state);
        free(decompressor->state);
    }
    decompressor->state = NULL;
}

/* Some servers send deflate without zlib's header. */
static z_stream *start_inflating(enum coding coding, uint8_t first_byte)
{
    enum { GZIP_OR_ZLIB_HEADER = 32, METHOD_MASK = 0xf };
    const bool is_bare = coding == CODING_DEFLATE && (first_byte & METHOD_MASK) != Z_DEFLATED;
    z_stream *stream = must_malloc(sizeof *stream);
    *stream = (z_stream){0};
    if (zlib.is_loaded && zlib.init(stream, is_bare ? -MAX_WBITS : MAX_WBITS + GZIP_OR_ZLIB_HEADER,
                                    ZLIB_VERSION, sizeof *stream) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum decoding step_zlib(struct decompressor *decompressor, struct bytes *input,
                               struct buf *out)
{
    if (!decompressor->state)
        decompressor->state = start_inflating(decompressor->coding, (uint8_t)*input->data);
    z_stream *stream = decompressor->state;
    if (!stream)
        return DECODING_FAILED;
    const uInt given = (uInt)MIN(input->len, DECOMPRESSOR_STEP_BYTES);
    stream->next_in = (const Bytef *)input->data;
    stream->avail_in = given;
    stream->next_out = (Bytef *)out->data;
    stream->avail_out = DECOMPRESSOR_STEP_BYTES;
    int outcome = zlib.inflate(stream, Z_SYNC_FLUSH);
    *input = (struct bytes){(const char *)stream->next_in, input->len - (given - stream->avail_in)};
    buf_resize(out, DECOMPRESSOR_STEP_BYTES - stream->avail_out);
    if (outcome == Z_STREAM_END) /* another member may follow */
        outcome = zlib.reset(stream);
    if (outcome == Z_DATA_ERROR || outcome == Z_NEED_DICT)
        return DECODING_NOT_DEFLATE;
    return outcome == Z_OK || outcome == Z_BUF_ERROR ? DECODING_GOES_ON : DECODING_FAILED;
}

static enum decoding step_brotli(struct decompressor *decompressor, struct bytes *input,
                                 struct buf *out)
{
    enum { RESULT_ERROR, RESULT_SUCCESS };
    if (!decompressor->state && brotli.is_loaded)
        decompressor->state = brotli.create(NULL, NULL, NULL);
    if (!decompressor->state)
        return DECODING_FAILED;
    size_t room = DECOMPRESSOR_STEP_BYTES;
    char *end = out->data;
    const int outcome =
        brotli.decompress(decompressor->state, &input->len, &input->data, &room, &end, NULL);
    buf_resize(out, DECOMPRESSOR_STEP_BYTES - room);
    return outcome == RESULT_ERROR || (outcome == RESULT_SUCCESS && input->len > 0)
               ? DECODING_FAILED
               : DECODING_GOES_ON;
}

/* It decodes only whole blocks, so a step ends where one does. */
static enum decoding step_zstd(struct decompressor *decompressor, struct bytes *input,
                               struct buf *out)
{
    if (!decompressor->state && zstd.is_loaded)
        decompressor->state = zstd.create();
    if (!decompressor->state)
        return DECODING_FAILED;
    struct zstd_buffer from = {input->data, MIN(input->len, MAX(decompressor->wanted, 1))};
    struct zstd_buffer to = {out->data, DECOMPRESSOR_STEP_BYTES};
    decompressor->wanted = zstd.decompress(decompressor->state, &to, &from);
    *input = (struct bytes){input->data + from.at, input->len - from.at};
    buf_resize(out, to.at);
    return zstd.is_error(decompressor->wanted) ? DECODING_FAILED : DECODING_GOES_ON;
}

enum decoding decompressor_step(struct decompressor *decompressor, struct bytes *input,
                                struct buf *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_libraries);
    buf_resize(out, 0);
    (void)buf_reserve(out, DECOMPRESSOR_STEP_BYTES);
    if (decompressor->coding == CODING_BROTLI)
        return step_brotli(decompressor, input, out);
    return decompressor->coding == CODING_ZSTD ? step_zstd(decompressor, input, out)
                                               : step_zlib(decompressor, input, out);
}
