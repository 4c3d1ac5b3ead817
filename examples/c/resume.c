/*
 * Streams a reply to a browser, loses the connection, and resumes it. Standard output stands in for the socket.
 *
 *   cargo plugin
 *   cc -Iinclude examples/c/resume.c -Ltarget/plugin/release -lsidelog -o target/resume
 *   LD_LIBRARY_PATH=target/plugin/release target/resume
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sidelog.h"

typedef struct {
    sidelog_context *cx;
    sidelog_buf out;
    uint64_t bus;
    uint64_t subscription;
    char last_event_id[96]; /* what the browser remembers of the frames it has had */
} server;

static void check(int32_t status, const sidelog_buf *out) {
    if (status == SIDELOG_OK) return;
    fprintf(stderr, "sidelog failed: %s\n", out->ptr);
    exit(1);
}

static void send_frames(server *s, const sidelog_buf *frames) {
    fwrite(frames->ptr, 1, frames->len, stdout);
    for (const char *line = frames->ptr; *line; line = strchr(line, '\n') + 1)
        sscanf(line, "id: %95s", s->last_event_id);
}

static void disconnect(server *s) {
    check(sidelog_v1_close(s->cx, s->subscription, NULL, 0, &s->out), &s->out);
    puts(": disconnected\n");
}

static void deliver(void *user, uint64_t subscription, const char *json, size_t len) {
    server *s = user;
    size_t size = len + sizeof "{\"events\":[]}";
    char *input = malloc(size);
    (void)subscription;
    if (!input) exit(1);
    snprintf(input, size, "{\"events\":[%.*s]}", (int)len, json);

    /* The overflow notice is no event, so it gets no frame. Hanging up makes the browser resume by itself. */
    if (sidelog_v1_sse_frames(input, size - 1, &s->out) == SIDELOG_OK) send_frames(s, &s->out);
    else disconnect(s);
    free(input);
}

static void connect_browser(server *s) {
    char input[128];
    /* The id names this run of the bus too, so pass it on whole. A real host would quote it with its JSON library. */
    snprintf(input, sizeof input, "{\"after\":\"%s\"}", s->last_event_id);
    printf(": connected with Last-Event-ID %s\n\n", s->last_event_id);

    check(sidelog_v1_bus_attach(s->cx, s->bus, input, strlen(input), &s->out), &s->out);
    /* `subscription` is the result's last member. A real host would use its JSON parser. */
    s->subscription = strtoull(strrchr(s->out.ptr, ':') + 1, NULL, 10);

    /* Live events queue until the backlog has been sent. */
    check(sidelog_v1_sse_frames(s->out.ptr, s->out.len, &s->out), &s->out);
    send_frames(s, &s->out);
    check(sidelog_v1_bus_start(s->cx, s->subscription, NULL, 0, &s->out), &s->out);
}

static void emit(server *s, const char *event) {
    check(sidelog_v1_bus_emit(s->cx, s->bus, event, strlen(event), &s->out), &s->out);
}

int main(void) {
    server s = {0};
    check(sidelog_v1_context_new(NULL, 0, deliver, &s, &s.cx, &s.out), &s.out);
    check(sidelog_v1_bus_open(s.cx, NULL, 0, &s.bus, &s.out), &s.out);

    connect_browser(&s);
    emit(&s, "{\"t\":\"chunk\",\"text\":\"The parser\"}");
    disconnect(&s);

    /* The browser gets these three as one frame when it is back. */
    emit(&s, "{\"t\":\"chunk\",\"text\":\" keeps\"}");
    emit(&s, "{\"t\":\"chunk\",\"text\":\" the carriage\"}");
    emit(&s, "{\"t\":\"chunk\",\"text\":\" return.\"}");

    connect_browser(&s);
    emit(&s, "{\"t\":\"turn-end\",\"ms\":840,\"completed\":true}");

    sidelog_v1_context_free(s.cx);
    sidelog_v1_buf_free(&s.out);
    return strstr(s.last_event_id, ":5") == NULL;
}
