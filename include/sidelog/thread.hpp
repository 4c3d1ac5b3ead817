/* Side threads that go on, and are kept. */

#ifndef SIDELOG_THREAD_HPP
#define SIDELOG_THREAD_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "log.hpp"

namespace sidelog {

/** Where threads are kept: in `dir`, or else in the user's state folder, as the object of variables `env` gives it. */
struct ThreadStore {
    OptionalText dir = {};
    OptionalJson env = {};
};

struct ThreadOptions {
    /** Saves the thread in this folder. Without this or `save`, it lives in memory. */
    OptionalText dir = {};
    /** Saves it in the user's state folder, which takes `env`. */
    bool save = false;
    /** An object of environment variables. */
    OptionalJson env = {};
    OptionalInt at = {};
    OptionalJson live = {};
};

struct AskOptions {
    /** Members of the request body that override the parent's, such as {"stream": true}. */
    OptionalJson base = {};
    OptionalText provider = {};
    /** Forks anew from where the parent is now, and carries the thread's turns over. */
    bool catch_up = false;
    /** The most requests for one answer. */
    OptionalInt max_steps = {};
    /** Any JSON but a secret. It is stored, and `info` and `list_threads` give it back. */
    OptionalJson route = {};
    /** This and the rest are as in `LogSideRequestOptions`. */
    OptionalJson env = {};
    OptionalText boundary_prompt = {};
    OptionalText profile = {};
    bool use_tools = true;
    OptionalInt budget = {};
    OptionalInt max_tokens = {};
};

/** What `list_threads` looks for. */
struct ThreadFilter {
    /** The path of the parent's file. */
    OptionalText parent = {};
    OptionalText parent_id = {};
    OptionalText cwd = {};
    /** The start of an id. */
    OptionalText id = {};
};

struct ToolResult {
    std::string content;
    bool is_error = false;
};

/** A request for the host to post, or the end of an answer. It is cheap to copy. */
class Post {
public:
    /** {exchange, makerUrl, path, keyHeader, keyPrefix, headers, ...}, or {done, reason, message, ...} at the end. */
    const Json &head() const noexcept { return head_; }
    /** To be posted untouched. It is valid while this lives. */
    std::string_view body() const noexcept { return body_; }
    bool done() const { return head_["done"].text() == "true"; }
    std::int64_t exchange() const { return head_["exchange"].as_int(); }

private:
    friend class Thread;

    explicit Post(const Json &result) : head_(result.owner_, result.text().substr(0, result.text().find('\n'))) {
        if (head_.text().size() < result.text().size()) body_ = result.text().substr(head_.text().size() + 1);
    }

    Json head_;
    std::string_view body_;
};

/** Takes a reply's HTTP status and its next bytes, decompressed and cut anywhere. Call it for an empty body too. */
using ReplySink = std::function<void(int status, std::string_view bytes)>;
/** Posts a request, passes on its reply, and returns when that has ended. */
using Sender = std::function<void(const Post &post, const ReplySink &reply)>;
using TextSink = std::function<void(std::string_view text)>;
/** The host's functions, by the names of the parent's tools. A std::exception goes to the model as a failed result. */
using Tools = std::map<std::string, std::function<std::string(const Json &arguments)>>;

/** A side thread. It is a log of its own events, in its parent's context, and may outlive the parent's handle. */
class Thread : public Log {
public:
    explicit Thread(detail::Opened opened) noexcept : Log(std::move(opened)) {}

    /** A new thread that forks from `parent` at this moment. */
    explicit Thread(const Log &parent, const ThreadOptions &options = {})
        : Log(parent, api().thread_open,
              args_of({options.dir, options.env}).number("parent", id_of(parent))
                  .flag("save", options.save || options.dir).number("at", options.at).json("live", options.live)) {}

    /** The kept thread whose id starts with `id`. Its parent's file is read when it is needed. */
    Thread(std::string_view id, const ThreadStore &store, const Context &context = {})
        : Log(context, api().thread_open, args_of(store).text("id", id)) {}

    /** The same, for a parent that is open. */
    Thread(std::string_view id, const ThreadStore &store, const Log &parent)
        : Log(parent, api().thread_open, args_of(store).text("id", id).number("parent", id_of(parent))) {}

    /** A thread without a file, from the text of its `lines`. `append` gives it more. */
    static Thread from_lines(const Log &parent, std::string_view lines) {
        return Thread(parent, api().thread_open, detail::Args().number("parent", id_of(parent)).text("lines", lines));
    }

    /**
     * Asks, and runs the whole loop of `ask`, `read` and `next`. {reason, message, status?, stopReason?, outcome}, where
     * `reason` is null for a whole answer. What `send` or `sink` throws ends the turn as interrupted, and is thrown on.
     */
    [[nodiscard]] Json answer(std::string_view question, const Sender &send, const TextSink &sink,
                              const Tools &tools = {}, const AskOptions &options = {}) {
        std::vector<std::string> names;
        for (const auto &tool : tools) names.push_back(tool.first);
        Post post = ask(question, names, options);
        try {
            while (!post.done()) post = step(post, send, sink, tools);
        } catch (...) {
            try {
                cancel(post.exchange());
            } catch (const Error &) {
                // The first failure is the one that explains, as when the host has closed this handle.
            }
            throw;
        }
        return post.head();
    }

    /** The request for a first question or a follow-up. `tools` names those that the host will run. */
    Post ask(std::string_view question, const std::vector<std::string> &tools = {}, const AskOptions &options = {}) {
        return Post(call(api().thread_ask, ask_args(question, options).texts("tools", tools)));
    }

    /** What `ask` would give. It records and changes nothing. */
    Post dry_run(std::string_view question, const AskOptions &options = {}) const {
        return Post(call(api().thread_ask, ask_args(question, options).flag("dryRun", true)));
    }

    /** Takes the next bytes of the reply. `end` is for a failed connection too. {text}, and with `end` {calls} */
    Json read(std::int64_t exchange, std::string_view bytes, bool end = false, OptionalInt status = {}) {
        return call(api().thread_read, reply_input(exchange, bytes, end, status));
    }

    /** What follows the end of a reply. `results` are in the order of its `calls`. */
    Post next(std::int64_t exchange, const std::vector<ToolResult> &results = {}) {
        std::string items;
        for (const ToolResult &result : results) {
            if (!items.empty()) items += ',';
            items += detail::Args().text("content", result.content).flag("isError", result.is_error);
        }
        detail::Args args;
        return Post(call(api().thread_next, args.number("exchange", exchange).json("results", "[" + items + "]")));
    }

    /** Ends the turn as interrupted, and keeps its words so far. It is harmless after the end. */
    void cancel(std::int64_t exchange) {
        call(api().thread_next, detail::Args().number("exchange", exchange).flag("cancel", true));
    }

    /** Begins a turn whose answer comes another way, and gives its exchange. It takes `route`, `catch_up` and `env`. */
    std::int64_t record_question(std::string_view question, const AskOptions &options = {}) {
        return call(api().thread_record, ask_args(question, options))["exchange"].as_int();
    }

    /** Adds words to that answer. `end` ends it as completed, or as failed with `error`. */
    void record_answer(std::int64_t exchange, std::string_view text, bool end = false, OptionalText error = {}) {
        detail::Args args;
        args.number("exchange", exchange).text("text", text).flag("end", end).text("error", error);
        call(api().thread_record, args);
    }

private:
    Thread(const Log &parent, sidelog_open open, std::string_view args) : Log(parent, open, args) {}

    static std::int64_t id_of(const Log &log) { return static_cast<std::int64_t>(log.id()); }

    static detail::Args args_of(const ThreadStore &store) {
        return detail::Args().text("dir", store.dir).json("env", store.env);
    }

    static detail::Args ask_args(std::string_view question, const AskOptions &options) {
        detail::Args args;
        args.text("question", question).json("base", options.base).text("provider", options.provider);
        args.flag("catchUp", options.catch_up).number("maxSteps", options.max_steps).json("route", options.route);
        args.json("env", options.env).text("boundaryPrompt", options.boundary_prompt).text("profile", options.profile);
        args.flag("useTools", options.use_tools).number("budget", options.budget);
        return args.number("maxTokens", options.max_tokens);
    }

    /** Posts one request, reads its reply and runs its calls. */
    Post step(const Post &post, const Sender &send, const TextSink &sink, const Tools &tools) {
        const std::int64_t exchange = post.exchange();
        const auto emit = [&](const Json &piece) {
            if (const std::string text = piece["text"].as_string(); !text.empty()) sink(text);
        };
        send(post, [&](int status, std::string_view bytes) { emit(read(exchange, bytes, false, status)); });
        const Json last = read(exchange, {}, true);
        emit(last);

        std::vector<ToolResult> results;
        for (const Json &tool_call : last["calls"].items()) try {
            results.push_back({tools.at(tool_call["name"].as_string())(tool_call["arguments"])});
        } catch (const std::exception &error) {
            results.push_back({error.what(), true});
        }
        return next(exchange, results);
    }
};

/** {threads, warnings}, the latest first. */
inline Json list_threads(const ThreadStore &store, const ThreadFilter &filter = {}) {
    detail::Args args;
    args.text("dir", store.dir).json("env", store.env).text("parent", filter.parent);
    args.text("parentId", filter.parent_id).text("cwd", filter.cwd).text("id", filter.id);
    return detail::pure(api().thread_list, args);
}

/** Deletes the one thread whose id starts with `id`. {id, path} */
inline Json delete_thread(std::string_view id, const ThreadStore &store) {
    detail::Args args;
    return detail::pure(api().thread_delete, args.text("dir", store.dir).json("env", store.env).text("id", id));
}

}  // namespace sidelog

#endif  /* SIDELOG_THREAD_HPP */
