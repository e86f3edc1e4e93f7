#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *fault = argv[argc - 1];
    for (int i = 0; i < 10; i++) {
        char *buffer = calloc(8, 1);
        printf("%d", buffer[strcmp(fault, "overflow") == 0 ? 8 : 7]);
        if (strcmp(fault, "leak") != 0)
            free(buffer);
    }
    puts("");
}
