#include "base/files.h"

#include <string.h>

int file_compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}
