// A named conversation and its turns. The argument is an empty folder.

#include "check.hpp"

using namespace sidelog;

const LogOptions wire{"wire"};
constexpr const char *request = R"({"model":"m","messages":[{"role":"user","content":"List."}]})";
constexpr const char *reply = R"({"choices":[{"message":{"role":"assistant","content":"Listed."},"finish_reason":"stop"}]})";

std::int64_t send(Log &log) { return log.wire_request(request, "openai")["exchange"].as_int(); }

void a_turn_holds_its_conversation(const std::string &folder) {
    const std::filesystem::path path = conversation_place("../any name", folder)["path"].as_string();
    LogOptions options = wire;
    options.create_on_write = true;
    Log worker(path, options), other(path, options);
    assert(std::filesystem::is_empty(folder));

    worker.wire_begin();
    assert(thrown_by([&] { other.wire_begin(); }).reason() == "conversation-busy");
    worker.wire_reply(send(worker), "{}", true, 429);
    worker.wire_reply(send(worker), reply, true, 200);
    worker.wire_end();
    other.refresh();
    assert(!other.info()["busy"].as_bool() && contains(other.messages().text(), "Listed."));

    other.wire_begin();
    other.wire_end("error", "OutOfTea");
    assert(contains(other.view("web").text(), "OutOfTea"));
}

void a_page_waits_for_as_long_as_the_server_asks() {
    for (const RetryAfter &retry : {RetryAfter{"50"}, RetryAfter{{}, "50000"}}) {
        Log log(wire);
        log.wire_reply(send(log), "{}", true, 429, retry);
        assert(log.sse("ai-sdk")["waitMs"].as_int() > 30000);
    }
}

void lines_make_a_copy() {
    assert(contains(conversation_place("chat")["script"].as_string(), "XADD"));
    Log log(wire), copy(wire);
    const std::int64_t exchange = send(log);
    const Lines first = log.lines();
    log.wire_reply(exchange, reply, true, 200);
    const Lines rest = log.lines(first.total);
    assert(rest.total > first.total && log.lines(rest.total).text.empty());
    copy.append(first.text + rest.text);
    assert(copy.messages().text() == log.messages().text());

    Thread thread(log);
    thread.record_answer(thread.record_question("How many?"), "Two.", true);
    assert(Thread::from_lines(copy, thread.lines().text).messages().text() == thread.messages().text());
}

int main(int, char **argv) {
    a_turn_holds_its_conversation(argv[1]);
    a_page_waits_for_as_long_as_the_server_asks();
    lines_make_a_copy();
}
