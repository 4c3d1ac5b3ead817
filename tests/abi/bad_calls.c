/* Makes every mistake that the header says gives a status, on every function that the header declares. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sidelog.h"

#ifdef _WIN32
#include <windows.h>
/* There a function's name stands for a jump to it, which the import library has put in this program. */
#define EXPORTED(shape, name) (sidelog_##shape)(void (*)(void)) GetProcAddress(GetModuleHandleA("sidelog"), #name)
#else
#define EXPORTED(shape, name) name
#endif

static sidelog_buf out;
static sidelog_context *cx;
static int calls;

#define EXPECT(status, call) expect(name, #call, status, call)

static void expect(const char *name, const char *call, int32_t expected, int32_t status) {
    calls++;
    if (status == expected) return;
    fprintf(stderr, "%s: %s gave %d, not %d: %s\n", name, call, status, expected, out.ptr);
    exit(1);
}

static void try_pure(const char *name, sidelog_pure f) {
    EXPECT(SIDELOG_INVALID_ARGUMENT, f("{}", 2, NULL));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(NULL, 2, &out));
    EXPECT(SIDELOG_BAD_INPUT, f("{\"a\":", 5, &out));
    EXPECT(SIDELOG_BAD_INPUT, f("{\"\xff\":1}", 7, &out));
    EXPECT(SIDELOG_TOO_LARGE, f("{}", SIZE_MAX, &out));
}

static void try_open(const char *name, sidelog_open f) {
    uint64_t handle;
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(NULL, "{}", 2, &handle, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(cx, NULL, 2, &handle, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(cx, "{}", 2, NULL, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(cx, "{}", 2, &handle, NULL));
    EXPECT(SIDELOG_BAD_INPUT, f(cx, "{\"a\":", 5, &handle, &out));
    EXPECT(SIDELOG_TOO_LARGE, f(cx, "{}", SIZE_MAX, &handle, &out));
}

static void try_method(const char *name, sidelog_method f) {
    const char *event = "{\"t\":\"chunk\",\"text\":\"\"}";
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(NULL, 1, "{}", 2, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(cx, 1, NULL, 2, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, f(cx, 1, "{}", 2, NULL));
    EXPECT(SIDELOG_TOO_LARGE, f(cx, 1, "{}", SIZE_MAX, &out));
    EXPECT(SIDELOG_BAD_HANDLE, f(cx, 0, event, strlen(event), &out));
    EXPECT(SIDELOG_BAD_HANDLE, f(cx, UINT64_MAX, event, strlen(event), &out));
}

int main(void) {
    const char *name = "lifecycle";
    const sidelog_api *api = sidelog_get_api(SIDELOG_MAJOR);
    EXPECT(1, api->size >= sizeof *api && (int)api->minor >= SIDELOG_MINOR && api->major == SIDELOG_MAJOR);
    EXPECT(1, !sidelog_get_api(0) && !sidelog_get_api(2) && !sidelog_get_extension("?") && !sidelog_get_extension(NULL));
    EXPECT(SIDELOG_INVALID_ARGUMENT, sidelog_v1_context_new(NULL, 0, NULL, NULL, NULL, &out));
    EXPECT(SIDELOG_BAD_INPUT, sidelog_v1_context_new("?", 1, NULL, NULL, &cx, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, sidelog_v1_context_export(NULL, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, sidelog_v1_context_import(NULL, NULL, 0, &out));
    EXPECT(SIDELOG_OK, sidelog_v1_context_new(NULL, 0, NULL, NULL, &cx, &out));
    EXPECT(SIDELOG_INVALID_ARGUMENT, sidelog_v1_context_export(cx, NULL));
    EXPECT(SIDELOG_INVALID_ARGUMENT, sidelog_v1_context_import(cx, NULL, 9, &out));

    /* The test writes this list from the table in the header: SLOT(pure, constants) and so on. */
#define SLOT(shape, slot) \
    name = #slot; \
    EXPECT(1, api->slot == EXPORTED(shape, sidelog_v1_##slot)); \
    try_##shape(name, api->slot);
#include "slots.h"

    sidelog_v1_context_free(cx);
    sidelog_v1_context_free(NULL);
    sidelog_v1_buf_free(&out);
    sidelog_v1_buf_free(&out);
    sidelog_v1_buf_free(NULL);
    printf("%d calls\n", calls);
    return 0;
}
