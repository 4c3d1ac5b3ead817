/* A session log kept in the library. */

#ifndef SIDELOG_LOG_HPP
#define SIDELOG_LOG_HPP

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "context.hpp"

namespace sidelog {

struct LogOptions {
    /** One of the `formats` that `capabilities` lists. Without it, a file is told by its first lines. */
    OptionalText format = {};
    /** Makes the file of a "wire" log if it is missing. */
    bool create = false;
    /** "context" reads a file from its last compaction, and "tail" from one at least 16 MB before its end. */
    OptionalText from = {};
    /** The byte at which to stop reading. */
    OptionalInt until = {};
    /** As `create`, but a missing file is an empty log until some process writes a line. */
    bool create_on_write = false;
};

/** The values of a reply's headers `retry-after` and `retry-after-ms`, as they came. */
struct RetryAfter {
    OptionalText seconds = {};
    OptionalText milliseconds = {};
};

/** Some of a log's raw lines, each with its LF, and how many the whole log has. */
struct Lines {
    std::int64_t total;
    std::string text;
};

struct ChildOptions {
    OptionalInt at = {};
    /** A UUID. */
    OptionalText id = {};
    OptionalText question = {};
    /** The agent's working directory. Without it, the parent's if that exists, and else this process's. */
    OptionalText cwd = {};
    OptionalText title = {};
    /** The agent takes the work over: the session has no boundary, and keeps the parent's title. */
    bool hand_over = false;
    /** The tokens that a hand-over is cut to. Without it, three quarters of what the agent's model takes. */
    OptionalInt budget = {};
};

struct SseOptions {
    /** A new connection's Last-Event-ID. */
    OptionalText after = {};
    /** The `next` of the last call for this connection. */
    OptionalText from = {};
    OptionalJson live = {};
    bool keep_alive = false;
    /** About the most to send in one call. The result then says whether there is `more`. */
    OptionalInt max_bytes = {};
};

struct LogSideRequestOptions {
    /** Members of the request body, such as the model, that override the log's. */
    OptionalJson base = {};
    OptionalInt at = {};
    OptionalJson live = {};
    OptionalText boundary_prompt = {};
    /** This and the next three are as in `SideRequestOptions`. */
    OptionalText profile = {};
    bool follow_up = false;
    bool use_tools = true;
    OptionalInt budget = {};
    OptionalInt max_tokens = {};
    /** An object of environment variables, by which the agent's settings are found for `atMaker`. */
    OptionalJson env = {};
};

/** A session log. With `at`, it answers as if it had only that many events. `live` is `LiveBuffer::chunks`. */
class Log : public detail::Handle {
public:
    using Handle::Handle;

    /** An empty log. */
    Log() : Log(LogOptions()) {}
    explicit Log(const LogOptions &options, const Context &context = {})
        : Handle(context, api().log_open, detail::Args().text("format", options.format)) {}

    /** The log in a file, plain or compressed. */
    explicit Log(const std::filesystem::path &path, const LogOptions &options = {}, const Context &context = {})
        : Handle(context, api().log_open,
                 detail::Args().text("path", path.string()).text("format", options.format)
                     .json("create", options.create_on_write ? "\"on-write\"" : options.create ? "true" : "false")
                     .text("from", options.from).number("until", options.until)) {}

    /** Adds raw lines, cut at any byte. {events, kept} */
    Json append(std::string_view lines) { return call(api().log_append, lines); }

    /** Reads what the file has gained. {events, kept} */
    Json refresh() { return call(api().log_refresh); }

    /** Begins a turn of a "wire" log. It throws with the reason "conversation-busy" if one is open. {events, kept} */
    Json wire_begin() { return call(api().wire_begin); }

    /** Ends it as "completed", the default, "error" or "interrupted". Pages show `error`. {events, kept} */
    Json wire_end(OptionalText outcome = {}, OptionalText error = {}) {
        return call(api().wire_end, detail::Args().text("outcome", outcome).text("error", error));
    }

    /** Records a request body in a "wire" log. The URL's `path` tells the provider. {exchange, provider, kept} */
    Json wire_request(JsonText request, OptionalText provider = {}, OptionalText path = {}) {
        detail::Args args;
        args.text("provider", provider).text("path", path).json("request", request);
        return call(api().wire_request, args);
    }

    /** Records the next bytes of its reply, decompressed and cut anywhere. `end` is for an abort too. {events, kept} */
    Json wire_reply(std::int64_t exchange, std::string_view bytes, bool end = false, OptionalInt status = {},
                    const RetryAfter &retry = {}) {
        return call(api().wire_reply, reply_input(exchange, bytes, end, status, retry));
    }

    /** Records a tool's result before the next request shows it. {events, kept} */
    Json wire_result(std::string_view call_id, std::string_view content, bool is_error = false) {
        detail::Args args;
        args.text("callId", call_id).text("content", content).flag("isError", is_error);
        return call(api().wire_result, args);
    }

    /** The lines of a "wire" log or a thread from that index on, which `append` gives to a copy of it. */
    Lines lines(std::int64_t from = 0) const {
        const Json result = call(api().log_lines, detail::Args().number("from", from));
        const std::string_view text = result.text();
        const std::size_t head = text.find('\n');
        return {Json(result.owner_, text.substr(0, head))["lines"].as_int(), std::string(text.substr(head + 1))};
    }

    /** {format, header, events, openTurn, busy, ownFrom, boundaryDelivered, warnings} */
    Json info() const { return call(api().log_info); }

    Json events(OptionalInt from = {}, OptionalInt to = {}) const {
        return call(api().log_events, detail::Args().number("from", from).number("to", to));
    }

    Json messages(OptionalInt at = {}) const { return call(api().log_messages, detail::Args().number("at", at)); }

    /** {keep, append, snapshot} */
    Json fork(OptionalInt at = {}, OptionalJson live = {}) const {
        return call(api().log_fork, detail::Args().number("at", at).json("live", live));
    }

    /** That fork as the content of a new session's log file. */
    std::string child(OptionalInt at = {}, OptionalText id = {}, OptionalText question = {}) const {
        detail::Args args;
        args.number("at", at).text("id", id).text("question", question);
        return std::string(call(api().log_child, args).text());
    }

    /** That fork as a session that `agent` resumes, such as "claude-code" or "codex". */
    std::string child_as(std::string_view agent, const ChildOptions &options = {}) const {
        return std::string(call(api().log_child, child_args(agent, options)).text());
    }

    /**
     * Writes that session where `agent` keeps its own. `env` is as for `list_sessions`.
     * {id, path, cwd, command, import?, cut?}
     */
    Json save_child(std::string_view agent, std::string_view env, const ChildOptions &options = {}) const {
        return call(api().log_save_child, child_args(agent, options).json("env", env));
    }

    /**
     * {request, repairs, kept, tokens, profile, skipped, provider, model, headers, missing, server, atMaker}. An empty
     * `provider` is the one that the log's agent speaks.
     */
    Json side_request(std::string_view provider, std::string_view question,
                      const LogSideRequestOptions &options = {}) const {
        detail::Args args;
        args.text("provider", provider.empty() ? OptionalText() : provider);
        args.text("question", question).text("boundaryPrompt", options.boundary_prompt);
        args.number("at", options.at).json("live", options.live).json("base", options.base);
        args.text("profile", options.profile).flag("followUp", options.follow_up).json("env", options.env);
        args.flag("useTools", options.use_tools).number("budget", options.budget).number("maxTokens", options.max_tokens);
        return call(api().log_side_request, args);
    }

    /** {items, next}. `as` is one of the `views` of `capabilities()`. */
    Json view(std::string_view as, OptionalInt from = {}, OptionalJson live = {}) const {
        return call(api().log_view, detail::Args().text("as", as).number("from", from).json("live", live));
    }

    /** {frames, next, ended, stale, more?, waitMs?}: the server-sent events that a client lacks. */
    Json sse(std::string_view as, const SseOptions &options = {}) const {
        detail::Args args;
        args.text("as", as).text("after", options.after).text("from", options.from).json("live", options.live);
        return call(api().log_sse, args.flag("keepAlive", options.keep_alive).number("maxBytes", options.max_bytes));
    }

protected:
    static std::string reply_input(std::int64_t exchange, std::string_view bytes, bool end, OptionalInt status,
                                   const RetryAfter &retry = {}) {
        detail::Args head;
        head.number("exchange", exchange).number("status", status).flag("end", end);
        std::string input(head.text("retryAfter", retry.seconds).text("retryAfterMs", retry.milliseconds));
        input.append("\n").append(bytes);
        return input;
    }

private:
    static detail::Args child_args(std::string_view agent, const ChildOptions &options) {
        detail::Args args;
        args.text("as", agent).number("at", options.at).text("id", options.id);
        args.text("question", options.question).text("cwd", options.cwd).text("title", options.title);
        args.flag("handOver", options.hand_over).number("budget", options.budget);
        return args;
    }
};

/**
 * Where the conversation `id`, which is any string, is kept. In `dir`: {path, threads}. Without, in Redis:
 * {stream, lease, threads, leaseMs, script}.
 */
inline Json conversation_place(std::string_view id, OptionalText dir = {}) {
    return detail::pure(api().conversation_place, detail::Args().text("id", id).text("dir", dir));
}

/**
 * {sessions, warnings}: what coding agents keep on this machine. `env` is an object of variables, such as HOME. `format`
 * keeps one agent's. OpenCode's are found only in `rows`, the lines that you have queried from its database.
 */
inline Json list_sessions(std::string_view env, OptionalText cwd = {}, OptionalText id = {}, OptionalText format = {},
                          OptionalText rows = {}) {
    detail::Args args;
    args.json("env", env).text("cwd", cwd).text("id", id).text("format", format).text("rows", rows);
    return detail::pure(api().list_sessions, args);
}

}  // namespace sidelog

#endif  /* SIDELOG_LOG_HPP */
