/* A file, whose first byte chooses its name. libmagic takes milliseconds, so most names go straight
 * to the readers that are our own. What a verdict says must be bounded text. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/spawn.h"
#include "documents.h"
#include "helper/inspect/data.h"

static struct file_verdict read_unidentified(const struct examiner *examiner, int fd,
                                             const char *name, struct bytes content)
{
    struct examination examination = {examiner};
    struct inspected_file file = {&examination,           fd,
                                  (int64_t)content.len,   name,
                                  .is_in_document = true, .extension = extension_of(name),
                                  .head = content};
    (void)snprintf(file.media_type, sizeof file.media_type, "%s", data_media_type(&file) ?: "");
    (void)data_has_wide_text(&file);
    check_data(&file);
    check_office_part(&file);
    check_program(&file);
    check_markup(&file);
    check_table(&file);
    check_pdf(&file);
    return examination.verdict;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char *const names[] = {"a.html", "a.xml", "a.csv", "a.pdf"};
    static struct examiner examiner = {.max_expanded_bytes = MIB, .max_expansion_ratio = 100};
    struct error err = {0};
    require(examiner.magic || examiner_open(&examiner, &err), err.message);
    if (len == 0)
        return 0;
    const struct bytes content = {(const char *)data + 1, len - 1};
    AUTO_FD int fd = spawn_input(content);
    require(fd >= 0, "there is a file");
    const struct file_verdict verdict =
        *data == '*' ? examine(&examiner, fd, "a.tar.gz")
                     : read_unidentified(&examiner, fd, names[*data % LEN(names)], content);
    require(*data != '*' || is_media_type(verdict.media_type), "every file has a type");
    for (size_t i = 0; i < HAZARD_COUNT; i++)
        require(memchr(verdict.findings[i], '\0', sizeof verdict.findings[i]), "a finding ends");
    for (size_t i = 0; i < NESTING_MAX; i++)
        require(lseek(examiner.spools[i], 0, SEEK_END) == 0, "nothing is left for the next file");
    return 0;
}
