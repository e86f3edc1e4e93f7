/* Linked into the programs of `make sanitized`, so that no report is lost. Many of them have no
 * stderr, no environment and no right to open a file, but a shared mapping outlasts all of that.
 * watch.sh makes the file and reads it. */
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct reports {
    atomic_size_t used;
    char text[];
};

static struct reports *reports;
static size_t capacity;

const char *__ubsan_default_options(void);
void __sanitizer_on_print(const char *text);
int __real_setrlimit(int resource, const struct rlimit *limit);
int __wrap_setrlimit(int resource, const struct rlimit *limit);
int __wrap_sigaltstack(const stack_t *wanted, stack_t *current);

/* No tool exits with 99 of itself. */
const char *__asan_default_options(void)
{
    return "exitcode=99:use_sigaltstack=0";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

/* A search for leaks needs prctl and ptrace, which a confined helper has given up. */
int __lsan_is_turned_off(void)
{
    return prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) < 0;
}

__attribute__((constructor)) static void map_reports(void)
{
    const int fd = open(SANITIZER_REPORTS, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return; /* no one is watching */
    struct stat file;
    if (fstat(fd, &file) != 0 || (size_t)file.st_size <= sizeof *reports)
        _exit(99);
    reports = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (reports == MAP_FAILED)
        _exit(99);
    capacity = (size_t)file.st_size - sizeof *reports;
    close(fd);
}

/* Called in the middle of a report, so it calls nothing that a sanitizer intercepts. */
__attribute__((no_sanitize("address", "undefined"))) void __sanitizer_on_print(const char *text)
{
    for (; reports && *text; text++) {
        const size_t at = atomic_fetch_add(&reports->used, 1);
        if (at < capacity)
            reports->text[at] = *text;
    }
}

/* ASan asks this before each _exit, and dies where a helper's seccomp filter refuses to say. */
int __wrap_sigaltstack(const stack_t *wanted, stack_t *current)
{
    (void)wanted;
    if (current)
        *current = (stack_t){.ss_flags = SS_DISABLE};
    return 0;
}

/* ASan's shadow memory alone is past any cap that a helper puts on its own address space. */
int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
    return resource == RLIMIT_AS || resource == RLIMIT_DATA ? 0 : __real_setrlimit(resource, limit);
}
