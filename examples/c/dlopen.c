/*
 * Loads the library at run time, and forks a log through its function table.
 *
 *   cargo plugin
 *   cc -Iinclude examples/c/dlopen.c -ldl -o target/dlopen
 *   target/dlopen target/plugin/release/libsidelog.so '{"path": "examples/sample.jsonl"}'
 */
#include <stdio.h>
#include <string.h>

#include "sidelog.h"

#ifdef _WIN32
#include <windows.h>
typedef FARPROC symbol;
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym GetProcAddress
#define dlclose FreeLibrary
#define dlerror() "the library does not load"
#else
#include <dlfcn.h>
typedef void *symbol;
#endif

static int fork_log(const sidelog_api *api, const char *options) {
    sidelog_buf out = {0};
    sidelog_context *cx = NULL;
    uint64_t log = 0;

    int32_t status = api->context_new(NULL, 0, NULL, NULL, &cx, &out);
    if (status == SIDELOG_OK) status = api->log_open(cx, options, strlen(options), &log, &out);
    if (status == SIDELOG_OK) status = api->log_fork(cx, log, NULL, 0, &out);

    if (status == SIDELOG_OK) printf("fork: %s\n", out.ptr);
    else fprintf(stderr, "sidelog %s failed: %s\n", api->version(), out.ptr);

    api->context_free(cx);
    api->buf_free(&out);
    return status != SIDELOG_OK;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s LIBRARY LOG_OPTIONS\n", argv[0]);
        return 2;
    }
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }

    /* ISO C has no cast from an object pointer to a function pointer; POSIX blesses this instead. */
    const sidelog_api *(*get_api)(uint32_t major);
    *(symbol *)&get_api = dlsym(library, "sidelog_get_api");
    const sidelog_api *api = get_api ? get_api(SIDELOG_MAJOR) : NULL;

    int failed = 1;
    if (api) failed = fork_log(api, argv[2]);
    else fprintf(stderr, "%s is not a sidelog library of major version %d\n", argv[1], SIDELOG_MAJOR);

    dlclose(library);
    return failed;
}
