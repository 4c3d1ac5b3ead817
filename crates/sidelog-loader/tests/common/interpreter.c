/* A program that knows nothing of the loader. It opens the extension argv[1], and has that load the plugin argv[2]. */
#include <stdio.h>

#include "find.h"

int main(int argc, char **argv) {
    void (*load)(const char *path);
    fputs("main\n", stderr);
    if (argc != 3 || !FIND(load, argv[1], "load")) return 1;
    load(argv[2]);
    return 0;
}
