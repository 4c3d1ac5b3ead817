/*
 * Asks a side question about a log, and prints the answer as it comes. It needs libcurl and Jansson.
 *
 *   cargo plugin
 *   cc -Iinclude examples/c/btw.c -Ltarget/plugin/release -lsidelog -lcurl -ljansson -o target/btw
 *   LD_LIBRARY_PATH=target/plugin/release target/btw session.jsonl http://127.0.0.1:8080/v1 'what is left?'
 *
 * The URL is the base that an SDK of the log's provider would take. BTW_API_KEY, if it is set, is sent there.
 */
#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sidelog.h"

static sidelog_context *cx;
static sidelog_buf out;
static char *input;
static size_t input_len;
static uint64_t thread;
static CURL *curl;

/* Leaves out control characters: a terminal would obey those in a model's or a server's words. */
static void print(const json_t *string, FILE *to) {
    const unsigned char *text = (const unsigned char *)json_string_value(string);
    for (size_t at = 0; at < json_string_length(string); at++) {
        if (text[at] == 0xC2 && text[at + 1] < 0xA0) at++;
        else if (text[at] >= ' ' || text[at] == '\n' || text[at] == '\t') putc(text[at], to);
    }
    fflush(to);
}

static void fail(const json_t *message) {
    print(message, stderr);
    fputs("\n", stderr);
    exit(1);
}

/* The JSON that the last result starts with. */
static json_t *parsed(void) { return json_loadb(out.ptr, out.len, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL); }

static const char *member(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void check(int32_t status) {
    if (status != SIDELOG_OK) fail(json_object_get(parsed(), "message"));
}

/* Makes the next call's input of `args`, an LF and `bytes`. It takes over `args`. */
static void set_input(json_t *args, const char *bytes, size_t len) {
    if (!args) fail(json_string("the arguments must be UTF-8"));
    size_t line = json_dumpb(args, NULL, 0, 0);
    if (!(input = realloc(input, input_len = line + 1 + len))) abort();
    input[json_dumpb(args, input, line, 0)] = '\n';
    memcpy(input + line + 1, bytes, len);
    json_decref(args);
}

static uint64_t open_handle(sidelog_open function, json_t *args) {
    uint64_t handle = 0;
    set_input(args, "", 0);
    check(function(cx, input, input_len, &handle, &out));
    return handle;
}

static json_t *call(sidelog_method method, json_t *args, const char *bytes, size_t len) {
    set_input(args, bytes, len);
    check(method(cx, thread, input, input_len, &out));
    return parsed();
}

/* Hands the library the next bytes of a reply, and prints the words in them. libcurl's `size` is 1; 0 is the end. */
static size_t read_reply(char *bytes, size_t size, size_t len, void *exchange) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    json_t *args = json_pack("{sO sb so*}", "exchange", exchange, "end", size == 0, "status",
                             status ? json_integer(status) : NULL);
    json_t *piece = call(sidelog_v1_thread_read, args, bytes, len);
    print(json_object_get(piece, "text"), stdout);
    json_decref(piece);
    return len;
}

static struct curl_slist *add_header(struct curl_slist *list, const char *name, const char *prefix, const char *value) {
    json_t *line = json_sprintf("%s: %s%s", name, prefix, value);
    if (!line) fail(json_sprintf("the value of %s must be UTF-8", name));
    list = curl_slist_append(list, json_string_value(line));
    json_decref(line);
    return list;
}

/* Posts the request in `out`, whose first line is `post`. libcurl follows no redirect, which would carry the key on. */
static void send_post(const char *base, json_t *post) {
    const char *name, *key = getenv("BTW_API_KEY"), *body = strchr(out.ptr, '\n') + 1;
    json_t *value, *exchange = json_object_get(post, "exchange");
    json_t *url = member(post, "path") ? json_sprintf("%s%s", base, member(post, "path")) : NULL;
    if (!url) fail(json_string("no URL can be made for the log's model"));
    struct curl_slist *headers = NULL;
    json_object_foreach(json_object_get(post, "headers"), name, value)
        headers = add_header(headers, name, "", json_string_value(value));
    if (key) headers = add_header(headers, member(post, "keyHeader"), member(post, "keyPrefix"), key);

    curl_easy_setopt(curl, CURLOPT_URL, json_string_value(url));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, read_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK) fprintf(stderr, "%s\n", curl_easy_strerror(code));
    read_reply("", 0, 0, exchange);
    curl_slist_free_all(headers);
    json_decref(url);
}

int main(int argc, char **argv) {
    /* libcurl would take a URL without a scheme for plain HTTP. */
    CURLU *base = curl_url();
    int is_usable = argc == 4 && curl_url_set(base, CURLUPART_URL, argv[2], 0) == CURLUE_OK;
    curl_url_cleanup(base);
    if (!is_usable) {
        fputs("usage: btw LOG http[s]://HOST[/PATH] QUESTION\n", stderr);
        return 2;
    }
    if (!(curl = curl_easy_init())) abort();

    check(sidelog_v1_context_new(NULL, 0, NULL, NULL, &cx, &out));
    uint64_t log = open_handle(sidelog_v1_log_open, json_pack("{ss}", "path", argv[1]));
    thread = open_handle(sidelog_v1_thread_open, json_pack("{sI}", "parent", (json_int_t)log));

    /* The library says what to post next: a retry in another form, or an answer to a tool call, which is not run. */
    json_t *post = call(sidelog_v1_thread_ask, json_pack("{ss s{sb}}", "question", argv[3], "base", "stream", 1), "", 0);
    while (!json_object_get(post, "done")) {
        send_post(argv[2], post);
        json_t *args = json_pack("{sO}", "exchange", json_object_get(post, "exchange"));
        json_decref(post);
        post = call(sidelog_v1_thread_next, args, "", 0);
    }
    puts("");

    int failed = member(post, "reason") != NULL;
    if (failed) {
        fprintf(stderr, "%s: ", member(post, "reason"));
        print(json_object_get(post, "message"), stderr);
        fputs("\n", stderr);
    }
    json_decref(post);
    free(input);
    curl_easy_cleanup(curl);
    sidelog_v1_context_free(cx);
    sidelog_v1_buf_free(&out);
    return failed;
}
