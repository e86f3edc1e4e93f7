/* Prints what lib/tree reads, one path a line, for tests/tree.bats.
 * Usage: tree_list [--data] [--dirs] [--long] [--prefix NAME] [--include PATTERN] [--exclude
 * PATTERN]
 *                  [--file FILE]... [DIR]... */
#include <getopt.h>
#include <stdio.h>

#include "contract/source/tree.h"
#include "core/base/path.h"

static const struct option options[] = {
    {"data", no_argument, NULL, 'a'},          {"dirs", no_argument, NULL, 'd'},
    {"long", no_argument, NULL, 'l'},          {"prefix", required_argument, NULL, 'p'},
    {"include", required_argument, NULL, 'i'}, {"exclude", required_argument, NULL, 'e'},
    {"file", required_argument, NULL, 'f'},    {0},
};

static int report(const struct error *err)
{
    (void)fprintf(stderr, "%s: %s\n", reason_name(err->reason), err->message);
    return EXIT_USAGE;
}

static void print_file(const struct file *file, bool is_long)
{
    if (file->kind == FILE_DIR)
        printf("%s/\n", file->path);
    else if (is_long && file->kind == FILE_LINK)
        printf("%s -> %s\n", file->path, file->content.data);
    else if (is_long)
        printf("%s %c %zu %.40s\n", file->path, file->is_executable ? 'x' : '-', file->content.len,
               file->content.data);
    else
        puts(file->path);
}

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    struct tree_filter filter = {.follows_git = true};
    struct tree_tally tally = {0};
    struct files files = {0};
    struct error err = {0};
    const char *prefix = "";
    bool is_long = false;
    bool shows_dirs = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'a')
            filter.follows_git = false;
        else if (option == 'd')
            shows_dirs = true;
        else if (option == 'l')
            is_long = true;
        else if (option == 'p')
            prefix = optarg;
        else if (option == 'i' || option == 'e')
            strings_add(&pool, option == 'i' ? &filter.include : &filter.exclude, optarg);
        else if (option != 'f')
            return EXIT_USAGE;
        else if (!tree_read_file(&pool, optarg, path_basename(optarg), &tally, &files, &err))
            return report(&err);
    }
    for (int i = optind; i < argc; i++)
        if (!tree_read_dir(&pool, argv[i], prefix, &filter, &tally, &files, &err))
            return report(&err);
    for (size_t i = 0; i < files.count; i++)
        if (shows_dirs || files.items[i].kind != FILE_DIR)
            print_file(&files.items[i], is_long);
    return EXIT_WELL;
}
