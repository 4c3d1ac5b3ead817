// Side threads, against a scripted server. The argument is an empty folder.

#include <deque>

#include "check.hpp"

using namespace sidelog;
using namespace std::string_literals;

std::string reply(const std::string &message, const std::string &finish_reason) {
    return R"(data: {"choices":[{"index":0,"delta":)" + message + R"(,"finish_reason":)" + finish_reason + "}]}\n\n";
}

std::string words(const std::string &text) { return reply(R"({"content":")" + text + "\"}", "\"stop\""); }

std::string call(int index, const std::string &name) {
    const std::string number = std::to_string(index);
    return reply(R"({"tool_calls":[{"index":)" + number + R"(,"id":"c)" + number + R"(","function":{"name":")" + name +
                     R"(","arguments":"{\"path\":\"a\"}"}}]})", "null");
}

const std::string calls_end = reply("{}", "\"tool_calls\"");

/** Gives its replies in order, three bytes at a time, and keeps what it was sent and what was printed. */
struct Server {
    std::deque<std::pair<int, std::string>> replies;
    std::vector<Post> posts = {};
    std::string printed = {};

    Json answer(Thread &thread, std::string_view question, const Tools &tools = {}, const AskOptions &options = {}) {
        const auto send = [&](const Post &post, const ReplySink &sink) {
            posts.push_back(post);
            const auto [status, body] = replies.at(0);
            replies.pop_front();
            for (std::size_t at = 0; at <= body.size(); at += 3) sink(status, body.substr(at, 3));
        };
        return thread.answer(question, send, [&](std::string_view text) { printed += text; }, tools, options);
    }
};

void prompt(Log &log, const std::string &messages) {
    const Json sent = log.wire_request(R"({"model":"m","messages":[)" + messages + "]}", "openai");
    log.wire_reply(sent["exchange"].as_int(), words("Listed."), true, 200);
}

const std::string first_prompt = R"({"role":"user","content":"List."})";

Log parent(const Context &context = {}) {
    Log log({"wire"}, context);
    prompt(log, first_prompt);
    return log;
}

void tools_are_run_until_words_come() {
    const Log log = parent();
    Thread thread(log);
    const Tools tools = {
        {"read", [](const Json &arguments) { return "text of \"" + arguments["path"].as_string(); }},
        {"grep", [](const Json &) -> std::string { throw std::runtime_error("no pattern"); }},
    };
    Server server{{{200, call(0, "read") + call(1, "write") + call(2, "grep") + calls_end}, {200, words("Café 😀")}}};
    assert(server.answer(thread, "why?", tools, {R"({"stream":true})"})["reason"].is_null());
    assert(server.printed == "Café 😀" && server.posts.size() == 2);
    const Post &first = server.posts[0], &second = server.posts[1];
    assert(first.head()["path"].as_string() == "/chat/completions" && first.head().text().back() == '}');
    assert(contains(first.body(), R"("stream":true)") && check_request("openai", second.body()).items().empty());
    for (const char *result : {R"(text of \"a)", "not run", "no pattern"}) assert(contains(second.body(), result));
    assert(contains(thread.messages().text(), "why?") && !contains(thread.messages().text(), "List."));
}

void a_failure_is_returned_and_an_exception_ends_the_turn() {
    const Log log = parent();
    Thread thread(log);
    const Json end = Server{{{401, R"({"error":{"message":"Bad key"}})"}}}.answer(thread, "why?");
    assert(end["reason"].as_string() == "server-error" && end["message"].as_string() == "Bad key");
    assert(Server({{{503, ""}}}).answer(thread, "why?")["status"].as_int() == 503);

    const auto send = [](const Post &, const ReplySink &sink) { sink(200, reply(R"({"content":"So far"})", "null")); };
    assert(thrown_by<int>([&] { (void)thread.answer("why?", send, [](std::string_view) { throw 7; }); }) == 7);
    assert(thread.info()["openTurn"].is_null() && contains(thread.messages().text(), "So far"));

    const Tools quitting = {{"read", [](const Json &) -> std::string { throw 8; }}};
    assert(thrown_by<int>([&] { Server{{{200, call(0, "read") + calls_end}}}.answer(thread, "why?", quitting); }) == 8);
    assert(thread.info()["openTurn"].is_null());

    const auto closing = [&](std::string_view) { thread.close(), throw 9; };
    assert(thrown_by<int>([&] { (void)thread.answer("why?", send, closing); }) == 9);
}

void options_reach_the_request() {
    const Log log(sample);
    Thread thread(log, {{}, false, {}, 71});
    AskOptions options{R"({"model":"other"})", "anthropic"};
    options.boundary_prompt = "Side conversation boundary. Be brief.";
    options.max_tokens = 4321;
    const Post post = thread.dry_run("why?", options);
    assert(post.head()["model"].as_string() == "other" && post.head()["keyHeader"].as_string() == "x-api-key");
    assert(contains(post.body(), "Be brief.") && contains(post.body(), "4321") && !contains(post.body(), "Fix it"));
    assert(!contains(thread.events().text(), "why?"));
    options.budget = 1;
    assert(thrown_by([&] { thread.ask("why?", {}, options); }).reason() == "over-budget");
}

void a_saved_thread_is_listed_reopened_and_deleted(const std::filesystem::path &folder) {
    const std::string dir = (folder / "threads").string(), path = (folder / "wire").string();
    Log log(path, {"wire", true});
    prompt(log, first_prompt);
    {
        Thread thread(log, {dir});
        AskOptions options;
        options.route = R"({"via":"agent"})";
        const std::int64_t exchange = thread.record_question("why?", options);
        thread.record_answer(exchange, "Be");
        thread.record_answer(exchange, "cause.", true);
    }
    prompt(log, first_prompt + R"(,{"role":"assistant","content":"Listed."},{"role":"user","content":"Later."})");

    const Json row = list_threads({dir}, {path})["threads"].items().at(0);
    const std::string id = row["id"].as_string();
    assert(row["title"].as_string() == "Side: why?" && row["route"]["via"].as_string() == "agent");
    assert(list_threads({dir}, {{}, "another"})["threads"].items().empty());

    const Post follow_up = Thread(id, {dir}).dry_run("and?");
    assert(contains(follow_up.body(), "Because.") && !contains(follow_up.body(), "Later."));
    assert(contains(Thread(id, {dir}, log).dry_run("and?", {{}, {}, true}).body(), "Later."));

    assert(delete_thread(id, {dir})["id"].as_string() == id);
    assert(thrown_by([&] { Thread(id, {dir}); }).reason() == "not-found");

    const std::string env = "{\"HOME\":\"" + folder.string() + "\"}";
    Thread(log, {{}, true, env}).record_question("why?");
    assert(list_threads({{}, env})["threads"].items().size() == 1);
}

void an_answer_goes_on_in_another_context() {
    const Context old;
    const Log log = parent(old);
    Thread thread(log);
    const std::int64_t exchange = thread.ask("why?").exchange();
    const std::string bytes = words("Because.");
    assert(thread.read(exchange, bytes.substr(0, 20), false, 200)["text"].as_string().empty());

    Context next;
    next.import_state(old.export_state());
    Thread adopted = next.adopt<Thread>(thread.id());
    assert(adopted.read(exchange, bytes.substr(20), true)["text"].as_string() == "Because.");
    const Post end = adopted.next(exchange);
    assert(end.done() && end.body().empty() && end.head()["reason"].is_null());
}

int main(int, char **argv) {
    tools_are_run_until_words_come();
    a_failure_is_returned_and_an_exception_ends_the_turn();
    options_reach_the_request();
    a_saved_thread_is_listed_reopened_and_deleted(argv[1]);
    an_answer_goes_on_in_another_context();
}
