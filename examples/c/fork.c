/*
 * Forks a log with the library linked in, and prints what a side thread would be told.
 *
 *   cargo plugin
 *   cc -Iinclude examples/c/fork.c -Ltarget/plugin/release -lsidelog -o target/fork
 *   LD_LIBRARY_PATH=target/plugin/release target/fork < examples/sample.jsonl
 */
#include <stdio.h>

#include "sidelog.h"

int main(void) {
    sidelog_buf out = {0};
    sidelog_context *cx = NULL;
    uint64_t log = 0;
    char bytes[4096];
    size_t len;

    int32_t status = sidelog_v1_context_new(NULL, 0, NULL, NULL, &cx, &out);
    if (status == SIDELOG_OK) status = sidelog_v1_log_open(cx, NULL, 0, &log, &out);

    /* A host would append each line as its agent logs it. The bytes may be cut anywhere. */
    while (status == SIDELOG_OK && (len = fread(bytes, 1, sizeof bytes, stdin)) > 0)
        status = sidelog_v1_log_append(cx, log, bytes, len, &out);

    /* The fork's result has a `snapshot`, so it can go straight back in as the next call's input. */
    if (status == SIDELOG_OK) status = sidelog_v1_log_fork(cx, log, NULL, 0, &out);
    if (status == SIDELOG_OK) {
        printf("fork: %s\n", out.ptr);
        status = sidelog_v1_boundary_message(out.ptr, out.len, &out);
    }

    if (status == SIDELOG_OK) printf("boundary: %s\n", out.ptr);
    else fprintf(stderr, "sidelog failed: %s\n", out.ptr);

    sidelog_v1_context_free(cx);
    sidelog_v1_buf_free(&out);
    return status != SIDELOG_OK;
}
