// Calls every wrapper. The argument is an empty folder.

#include <fstream>

#include "check.hpp"

using namespace sidelog;
using namespace std::string_literals;

static_assert(std::is_convertible_v<Json, JsonText> && !std::is_convertible_v<Json, OptionalText>);

const std::string prompt = "Side conversation boundary. Be brief.";

/** `json` as the library hands it back. */
Json echo(const std::string &json) {
    return thread_history(R"([{"type":"x","seq":0,"time":0,"data":)" + json + "}]").items().at(0)["data"];
}

void text_survives_both_ways() {
    std::string text = "\"\\/ é € 😀 \xED\xA0\xBD alone \xED\xB8\x80"s;
    for (char c = 0; c < 0x20; ++c) text += c;
    assert(parse_chunk(0, text)["chunk"].as_string() == text);
    assert(echo(R"("\/\u00e9\u20AC\ud83d\ude00\ud83d\u0041\\u0041")").as_string() == "/é€😀\xED\xA0\xBD" "A\\u0041");
    assert(thrown_by([] { side_label("cut \xED\xA0"); }).code() == Code::bad_input);
}

void results_can_be_taken_apart() {
    const Json value = echo(R"({ "a" : [ 1 , "],\"" , { "b" : [ ] } ], "\u0062": -9007199254740993, "c": 1, "c": {} ,
                                 "big": 123456789012345678901234567890 })");
    const std::vector<Json> items = value["a"].items();
    assert(items.size() == 3 && items[0].as_int() == 1 && items[1].as_string() == "],\"");
    assert(items[2]["b"].items().empty() && value["c"]["none"].is_null() && value["b"].as_int() == -9007199254740993);
    assert(value["big"].text() == "123456789012345678901234567890");
    thrown_by<std::domain_error>([&] { value["big"].as_int(); });
    thrown_by<std::domain_error>([&] { value.items(); });
    thrown_by<std::domain_error>([&] { value.as_bool(); });
    thrown_by<std::domain_error>([] { Json()["a"]; });
    assert(thrown_by<std::domain_error>([&] { items[0].as_string(); }).what() == "expected a string, not 1"s);
}

void errors_say_where(const std::filesystem::path &folder) {
    const Error missing = thrown_by([&] { Log{folder / "gone"}; });
    assert(missing.code() == Code::io && missing.path() == (folder / "gone").string() && !missing.line());
    assert(missing.reason() == "not-found" && !thrown_by([] { Log().refresh(); }).reason());
    assert(contains(capabilities()["formats"].text(), "\"codex\""));
    assert(list_sessions("{}", "/work")["sessions"].text() == "[]");
    assert(contains(missing.what(), "No such file"));
    const Error damaged = thrown_by([] {
        Log().append("{oops\n" R"({"type":"turn/end","seq":1,"time":0,"data":{"turn":1}})" "\n");
    });
    assert(damaged.code() == Code::bad_input && damaged.line() == 1);
    assert(thrown_by([] { Log({}, Context(10)).append("eleven bytes"); }).code() == Code::too_large);
}

Json live_chunks() {
    LiveBuffer buffer(LiveBufferOptions{1});
    buffer.push("s", R"({"type":"start","attemptId":"A","revision":1,"turn":2,"step":3})");
    for (const char *index : {"0", "1"})
        buffer.push("s", R"({"type":"chunk","attemptId":"A","time":1,"index":)"s + index +
                             R"(,"chunk":{"type":"text-delta","index":0,"text":"streaming"}})");
    const Json chunks = buffer.chunks("s");
    assert(chunks.items().size() == 1 && live_events_of(chunks, 9).items().at(0)["seq"].as_int() == 10);
    return chunks;
}

void side_threads() {
    const Log log(sample);
    const Json events = log.events(), live = live_chunks();
    const std::string snapshot = log.fork({}, live)["snapshot"].as_string();
    assert(contains(snapshot, "streaming") && open_turn_snapshot(events, live) == snapshot);
    assert(build_inheritance(events, live)["snapshot"].as_string() == snapshot && !open_turn_snapshot("[]"));
    assert(boundary_message(snapshot, prompt) == prompt + "\n\n" + snapshot);
    assert(boundary_message() == constants()["SIDE_BOUNDARY_PROMPT"].as_string());
    assert(has_dangling_tool_call(events, -1) && !has_dangling_tool_call(events, 115) && !boundary_delivered(events));
    assert(is_context_injection(events.items()[5]["data"]) && side_label("why?") == "Side: why?");
    assert(thread_own_log_events(events).items().size() == events.items().size());
    assert(fork_events("[]", {}, 7)["keep"].text() == "7");
    assert(contains(events_needed().text(), "turn/start"));
    assert(resolve_preset_id(R"({"agentPreset":"coder"})", events) == "coder");

    const char *entries = R"([{"event":{"type":"turn/end","seq":0,"time":0,"data":{"turn":1}}}])";
    assert(thread_own_events(entries).items().size() == 1);
    assert(thread_has_completed_turn(entries) && !thread_trailing_pending(entries));
    const char *sessions = R"({"a":{"id":"a","displayTitle":"Side: why?","origin":"subagent","parentId":"main"}})";
    assert(side_thread_rows(sessions, "main").items().at(0)["id"].as_string() == "a");
}

void logs(const std::filesystem::path &folder) {
    const Log log(sample);
    assert(log.fork(71)["keep"].as_int() == 71 && log.messages(5).items().size() == 1);
    assert(log.events(3, 5).items().size() == 2 && log.info()["openTurn"].as_int() == 2);

    const std::string child = log.child(71, "side-1", "why?");
    std::ofstream(folder / "child").flush();
    Log appended(LogOptions{"dsh"}), followed(folder / "child", {"dsh"});
    std::ofstream(folder / "child") << child;
    assert(appended.append(child).text() == followed.refresh().text());
    assert(followed.info()["header"]["id"].as_string() == "side-1" && contains(child, "Side: why?"));
    assert(contains(log.child_as("pi", {{}, {}, "why?"}), "Side: why?"));
    const std::string taken = log.child_as("pi", {{}, {}, {}, {}, "Totals", true, 90000});
    assert(contains(taken, "Totals") && contains(taken, "take the work over"));
    const Json saved = log.save_child("codex", "{\"HOME\":\"" + folder.string() + "\"}");
    assert(Log(std::filesystem::path(saved["path"].as_string())).info()["format"].as_string() == "codex");
}

void traffic(const std::filesystem::path &folder) {
    Log log(folder / "wire", {"wire", true});
    const Json sent = log.wire_request(R"({"model":"m","messages":[{"role":"user","content":"List."}]})", "openai");
    const std::string reply = R"({"object":"chat.completion","choices":[{"finish_reason":"tool_calls","message":{
        "role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"ls","arguments":"{}"}}]}}]})";
    log.wire_reply(sent["exchange"].as_int(), reply, true, 200);
    log.wire_result("c", "two files");
    const Json side = log.side_request("", "How many?");
    assert(side["provider"].as_string() == "openai");
    assert(side["request"]["messages"].items().at(2)["content"].as_string() == "two files");
}

void requests() {
    const char *request = R"({"model":"m","messages":[{"role":"user","content":"hi"}]})";
    const char *chunks = R"([{"choices":[{"index":0,"delta":{"content":"So far"}}]}])";
    assert(accumulate_stream("openai", chunks)["message"]["content"].as_string() == "So far");
    assert(repair_request("openai", request)["request"].text() == request);

    const Json side = side_request("openai", request, "why?", {chunks, prompt})["request"];
    assert(contains(side.text(), "So far") && contains(side.text(), prompt) && contains(side.text(), "why?"));
    assert(check_request("openai", side).items().empty());
    assert(!contains(side_request("openai", request, "why?", {chunks, {}, true}).text(), "boundary"));

    const char *odd = R"({"tools":[{"type":"function"}],"messages":[{"role":"tool","tool_call_id":"c","content":"r"}]})";
    const Json set = side_request("openai", odd, "why?", {{}, {}, false, "kimi", true, R"({"seed":7})", false, 9000});
    assert(set["profile"].as_string() == "kimi" && set["kept"].text() == "1" && set["request"]["seed"].text() == "7");
    assert(set["request"]["tool_choice"].as_string() == "none");
    assert(!check_request("openai", side, "template").items().empty());
    assert(!repair_request("openai", side, "template")["repairs"].items().empty());

    const Log log(sample);
    const Json fitted = log.side_request("openai", "why?", {{}, {}, {}, {}, "bedrock", false, false, 1500});
    assert(fitted["profile"].as_string() == "bedrock" && contains(fitted["repairs"].text(), "budget"));
    const Json early = log.side_request("anthropic", "why?", {R"({"model":"other"})", 71, {}, prompt})["request"];
    assert(early["model"].as_string() == "other");
    assert(contains(early.text(), prompt) && !contains(early.text(), "Fix it"));
    assert(contains(log.side_request("openai", "why?", {{}, {}, live_chunks()}).text(), "streaming"));
}

void views() {
    const Log log(sample);
    const Json view = log.view("transcript");
    assert(derive_display(view["items"]).items().at(0)["role"].as_string() == "user");
    assert(log.view("transcript", view["next"].as_int(), "[]")["items"].items().empty());
    const Json sent = log.sse("ag-ui");
    const std::string next = sent["next"].as_string();
    assert(sent["frames"].as_string().find("RUN_STARTED") != std::string::npos && !sent["ended"].as_bool());
    assert(log.sse("ag-ui", {{}, next, {}, true})["frames"].as_string() == ": keep-alive\n\n");
    assert(thrown_by([&] { log.view("web", {}, "5"); }).code() == Code::invalid_argument);
}

void display() {
    const Json first = parse_chunk(0, encode_event(R"({"kind":"message","role":"user","text":"a"})"));
    const char *rest = R"([{"kind":"message","role":"user","text":"b","offset":1}])";
    Display lean(DisplayOptions{true});
    assert(lean.apply(first)["appended"].as_bool());
    const Json change = lean.apply_all(rest).items().at(0);
    assert(change["delta"].as_string() == "b" && change["changed"]["text"].is_null());
    assert(lean.note_gap()["changed"]["kind"].as_string() == "gap" && lean.blocks().items().size() == 2);
    assert(Display().apply_all(rest, false).is_null() && derive_display(rest).items().size() == 1);
    assert(derive_view(rest)["eventCount"].as_int() == 1);
}

void replay() {
    Bus bus(BusOptions{2, 10});
    for (int count = 0; count < 3; ++count) bus.emit(R"({"t":"chunk","text":"a","at":0})");
    assert(bus.since().items().size() == 2 && bus.since(12).text() == bus.since("12").text());
    assert(coalesce(bus.since(0)).text() == bus.resume()["events"].text() && bus.resume(10)["missed"].as_int() == 1);

    std::string sent;
    auto [backlog, subscription] = bus.attach("12", [&](const Json &event) { sent += sse_event(event); });
    bus.emit(R"({"t":"ping"})");
    sent += sse_frames(backlog);
    subscription.start();
    assert(sent.find("id: 13\n") == 0 && contains(sent, "\n\nid: 14\n"));
    assert(contains(sse_keep_alive(bus.info()["lastSeq"].as_int()), R"("seq":14})"));

    Subscription asked = bus.attach(14).subscription;
    bus.emit(R"({"t":"ping"})");
    bus.emit(R"({"t":"ping"})");
    assert(contains(asked.take(1).text(), R"("seq":15}}],"more":true)"));
}

void history(const std::filesystem::path &folder) {
    History store(folder / "history", {true});
    store.append("s", "user", R"({"text":"hello","sourceId":"m1"})");
    store.append("s", "user", R"({"text":"again"})");
    store.flush();
    assert(store.first_user_text("s") == "hello" && store.has_user_source_id("s", "m1"));
    assert(store.truncate_from_turn("s", 1)["text"].as_string() == "again");
    assert(store.get("s")["events"].items().size() == 1 && store.skipped("s").items().empty());
    assert(store.list().items().at(0)["title"].as_string() == "hello");
    store.clear("s");
    assert(store.get("s").is_null() && summarize_tool_input(R"({"command":"ls"})") == "ls");
}

int main(int, char **argv) {
    assert(version().find(std::to_string(SIDELOG_MAJOR) + ".") == 0);
    text_survives_both_ways();
    results_can_be_taken_apart();
    errors_say_where(argv[1]);
    side_threads();
    logs(argv[1]);
    traffic(argv[1]);
    requests();
    views();
    display();
    replay();
    history(argv[1]);
}
