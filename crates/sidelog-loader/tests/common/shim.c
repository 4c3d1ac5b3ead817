/* A plugin that passes on the table of the real one, REAL, after the statement CHANGE has tampered with it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "find.h"
#include "sidelog.h"

static const sidelog_api *real;
static const void *layout;
static struct {
    sidelog_api api;
    sidelog_pure later_slot;
} table;

static const void *get_extension(const char *name) {
    return layout ? layout : real->get_extension(name);
}

void use_layout(const char *name) {
    const void *(*get)(void);
    FIND(get, LAYOUTS, name);
    layout = get();
}

int32_t fail_import(sidelog_context *cx, const char *state, size_t len, sidelog_buf *out) {
    return real->context_import(cx, state, len / 2, out);
}

int32_t skip_import(sidelog_context *cx, const char *state, size_t len, sidelog_buf *out) {
    (void)cx, (void)state, (void)len;
    return real->constants(NULL, 0, out);
}

/* Gives every handle the answer `fixed`. */
const char *fixed;
int32_t answer(sidelog_context *cx, uint64_t handle, const char *input, size_t len, sidelog_buf *out) {
    (void)cx, (void)handle, (void)input, (void)len;
    /* The real plugin allocates, with a result that is longer than any `fixed`. */
    real->constants(NULL, 0, out);
    out->len = strlen(strcpy(out->ptr, fixed));
    return SIDELOG_OK;
}

__attribute__((constructor)) static void load(void) {
    const sidelog_api *(*get_api)(uint32_t);
    FIND(get_api, REAL, "sidelog_get_api");
    real = get_api(SIDELOG_MAJOR);
    sidelog_api *api = &table.api;
    *api = *real;
    api->get_extension = get_extension;
    CHANGE;
}

const sidelog_api *sidelog_get_api(uint32_t major) {
    return major == table.api.major ? &table.api : NULL;
}
