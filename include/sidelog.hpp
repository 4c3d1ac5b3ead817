/*
 * sidelog for C++17. sidelog.h gives the input and result of each call; this header only carries values.
 *
 *   sidelog::Log log("session.jsonl");
 *   sidelog::Json fork = log.fork();
 *   std::string boundary = sidelog::boundary_message(fork["snapshot"].as_optional_string());
 *
 * A JsonText parameter takes JSON, from any library or none; a std::string_view takes plain text. Text is UTF-8, with
 * half a surrogate pair in its three-byte form (WTF-8). A call that fails throws sidelog::Error.
 *
 * Handles are move-only and close themselves. Threads may share one, but not while it is moved or destroyed.
 */

#ifndef SIDELOG_HPP
#define SIDELOG_HPP

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "sidelog.h"

namespace sidelog {

using OptionalText = std::optional<std::string_view>;
using OptionalInt = std::optional<std::int64_t>;

namespace detail {
class Buffer;
struct State;
}  // namespace detail

/* ==== Results and errors ========================================================================================== */

/**
 * A result, or a part of one. It keeps its bytes alive, is cheap to copy, and can be passed wherever JSON is taken.
 * Only the library's output gets in, so the accessors find their way through it without validating it again. They throw
 * std::domain_error for a value of another type.
 */
class Json {
public:
    /** null */
    Json() = default;

    /** The JSON itself, to hand to a parser or a socket. */
    std::string_view text() const noexcept { return text_; }

    bool is_null() const noexcept { return text_ == "null"; }

    bool as_bool() const {
        expect(text_ == "true" || text_ == "false", "true or false");
        return text_ == "true";
    }

    std::int64_t as_int() const {
        std::int64_t value = 0;
        const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
        expect(error == std::errc() && end == text_.data() + text_.size(), "a 64-bit integer");
        return value;
    }

    std::string as_string() const {
        expect(text_.front() == '"', "a string");
        std::string plain;
        for (std::string_view rest = text_.substr(1, text_.size() - 2);;) {
            const std::size_t escape = rest.find('\\');
            plain += rest.substr(0, escape);
            if (escape == rest.npos) return plain;
            rest.remove_prefix(escape);
            rest.remove_prefix(unescape(rest, plain));
        }
    }

    std::optional<std::string> as_optional_string() const {
        if (is_null()) return std::nullopt;
        return as_string();
    }

    /** An object's member, or null if it has none of that name. This scans the object. */
    Json operator[](std::string_view key) const {
        expect(text_.front() == '{', "an object");
        const std::vector<Json> members = parts();
        for (std::size_t end = members.size(); end > 0; end -= 2)
            if (members[end - 2].as_string() == key) return members[end - 1];
        return {};
    }

    /** An array's items. */
    std::vector<Json> items() const {
        expect(text_.front() == '[', "an array");
        return parts();
    }

private:
    friend detail::Buffer;
    friend detail::State;

    Json(std::shared_ptr<const void> owner, std::string_view text) : owner_(std::move(owner)), text_(text) {}

    void expect(bool holds, const char *type) const {
        if (!holds) throw std::domain_error("expected " + std::string(type) + ", not " + std::string(text_, 0, 40));
    }

    /** The values between this one's brackets. An object's alternate between key and value. */
    std::vector<Json> parts() const {
        constexpr std::string_view space = " \t\r\n";
        std::vector<Json> found;
        for (std::size_t start = 1, at = 1, depth = 1; depth > 0; ++at) {
            const char c = text_[at];
            if (c == '"')
                while (text_[++at] != '"') at += text_[at] == '\\';
            if (c == '[' || c == '{') ++depth;
            if (c == ']' || c == '}') --depth;
            if (depth == 0 || (depth == 1 && (c == ',' || c == ':'))) {
                const std::size_t first = text_.find_first_not_of(space, start);
                const std::size_t last = text_.find_last_not_of(space, at - 1);
                if (first < at) found.push_back(Json(owner_, text_.substr(first, last + 1 - first)));
                start = at + 1;
            }
        }
        return found;
    }

    /** Appends the character that `text` starts by escaping, and returns the length of that escape. */
    static std::size_t unescape(std::string_view text, std::string &plain) {
        if (text[1] != 'u') {
            plain += "\"\\/\b\f\n\r\t"[std::string_view("\"\\/bfnrt").find(text[1])];
            return 2;
        }
        const auto unit_at = [text](std::size_t at) {
            std::uint32_t unit = 0;
            if (text.substr(at, 2) == "\\u") std::from_chars(text.data() + at + 2, text.data() + at + 6, unit, 16);
            return unit;
        };
        const std::uint32_t first = unit_at(0), second = unit_at(6);
        const bool paired = first >> 10 == 0xD800 >> 10 && second >> 10 == 0xDC00 >> 10;
        const std::uint32_t point = paired ? 0x10000 + ((first & 0x3FF) << 10 | (second & 0x3FF)) : first;

        constexpr std::uint32_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
        int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        plain += static_cast<char>(leads[trailing] | point >> 6 * trailing);
        while (trailing-- > 0) plain += static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
        return paired ? 12 : 6;
    }

    std::shared_ptr<const void> owner_;
    std::string_view text_ = "null";
};

/** Borrowed JSON. It is a type of its own so that a Json can be passed for it, but not by mistake for plain text. */
struct JsonText : std::string_view {
    template <class Text, class = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>>>
    JsonText(const Text &text) : std::string_view(text) {}
    JsonText(const Json &json) noexcept : std::string_view(json.text()) {}
};

using OptionalJson = std::optional<JsonText>;

/** Why a call failed. A later release may add codes. */
enum class Code : std::int32_t {
    invalid_argument = SIDELOG_INVALID_ARGUMENT,
    bad_input = SIDELOG_BAD_INPUT,
    too_large = SIDELOG_TOO_LARGE,
    bad_handle = SIDELOG_BAD_HANDLE,
    io = SIDELOG_IO,
    unsupported = SIDELOG_UNSUPPORTED,
    internal = SIDELOG_INTERNAL,
    busy = SIDELOG_BUSY,
};

class Error : public std::runtime_error {
public:
    Error(Code code, const std::string &message, Json detail = {})
        : runtime_error(message), code_(code), detail_(std::move(detail)) {}

    Code code() const noexcept { return code_; }
    /** Where the cause is, when it is in a file. */
    std::optional<std::string> path() const { return member("path").as_optional_string(); }
    OptionalInt line() const { return member("line").is_null() ? OptionalInt() : member("line").as_int(); }

private:
    Json member(std::string_view key) const { return detail_.is_null() ? Json() : detail_[key]; }

    Code code_;
    Json detail_;
};

/* ==== Calling ===================================================================================================== */

/** The C functions. It throws if the library that was loaded is older than this header, or of another major version. */
inline const sidelog_api &api() {
    static const sidelog_api *const table = sidelog_get_api(SIDELOG_MAJOR);
    if (table && table->size >= sizeof *table) return *table;
    throw Error(Code::unsupported, std::string("libsidelog ") + sidelog_version() +
                                       " is not compatible; install the release that this program was built with");
}

namespace detail {

/** Receives the result of one call. */
class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer() { sidelog_v1_buf_free(&raw_); }

    template <class Function, class... Values>
    static Json call(Function function, Values... values) {
        const auto out = std::make_shared<Buffer>();
        const std::int32_t status = function(values..., &out->raw_);
        Json result(out, {out->raw_.ptr, out->raw_.len});
        if (status != SIDELOG_OK) throw Error(static_cast<Code>(status), result["message"].as_string(), result);
        return result;
    }

private:
    sidelog_buf raw_ = {};
};

/** Builds the object of a call's arguments. One that is absent is left out. */
class Args {
public:
    Args &json(std::string_view key, OptionalJson value) {
        if (value) begin(key).append(*value) += '}';
        return *this;
    }

    Args &number(std::string_view key, OptionalInt value) { return value ? json(key, std::to_string(*value)) : *this; }

    Args &flag(std::string_view key, bool value) { return json(key, value ? "true" : "false"); }

    Args &text(std::string_view key, OptionalText value) {
        if (!value) return *this;
        begin(key) += '"';
        const auto byte = [&](std::size_t at) -> unsigned {
            return at < value->size() ? static_cast<unsigned char>((*value)[at]) : 0;
        };
        for (std::size_t at = 0; at < value->size(); ++at) {
            const unsigned c = byte(at);
            if (c == 0xED && byte(at + 1) >> 5 == 0b101 && byte(at + 2) >> 6 == 0b10) {
                escape(0xD000 | (byte(at + 1) & 0x3F) << 6 | (byte(at + 2) & 0x3F));
                at += 2;
            } else if (c < 0x20) {
                escape(c);
            } else {
                if (c == '"' || c == '\\') text_ += '\\';
                text_ += (*value)[at];
            }
        }
        text_ += "\"}";
        return *this;
    }

    operator std::string_view() const noexcept { return text_; }

private:
    std::string &begin(std::string_view key) {
        text_.pop_back();
        return text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":");
    }

    void escape(unsigned unit) {
        text_ += "\\u";
        for (int shift = 12; shift >= 0; shift -= 4) text_ += "0123456789abcdef"[unit >> shift & 0xF];
    }

    std::string text_ = "{}";
};

inline Json pure(sidelog_pure function, std::string_view input) {
    return Buffer::call(function, input.data(), input.size());
}

}  // namespace detail

/** The release of the library in use, such as "1.0.0". */
inline std::string_view version() noexcept { return sidelog_version(); }

/* ==== Contexts and handles ======================================================================================== */

/** Takes each event of a subscription. It runs on a thread that emits, and may call the bus. */
using Listener = std::function<void(const Json &event)>;

/** What to do when a subscription goes wrong. A handler that is not given prints a line on standard error. */
struct Handlers {
    /** It fell too far behind and gets no more: close it, and attach again after this seq. */
    std::function<void(std::int64_t after)> on_overflow = {};
    /** The listener or `on_overflow` threw. The subscription carries on. */
    std::function<void(std::exception_ptr)> on_error = {};
};

namespace detail {

struct Receiver {
    Listener listener;
    Handlers handlers;

    void receive(const Json &delivery) const try {
        if (!delivery["t"].is_null()) listener(delivery);
        else if (handlers.on_overflow) handlers.on_overflow(delivery["after"].as_int());
        else std::fputs("sidelog: a subscription fell too far behind and has ended\n", stderr);
    } catch (...) {
        if (!handlers.on_error) throw;
        handlers.on_error(std::current_exception());
    }
};

/** Owns the C context. Each handle and each call in flight holds a share, so nothing can outlive it. */
struct State {
    sidelog_context *cx = nullptr;
    std::mutex mutex;
    std::map<std::uint64_t, std::shared_ptr<const Receiver>> receivers;

    ~State() { sidelog_v1_context_free(cx); }

    static void deliver(void *user, std::uint64_t subscription, const char *json, std::size_t len) noexcept try {
        State &state = *static_cast<State *>(user);
        std::unique_lock lock(state.mutex);
        const auto found = state.receivers.find(subscription);
        if (found == state.receivers.end()) return;
        const auto receiver = found->second;
        lock.unlock();
        const auto copy = std::make_shared<const std::string>(json, len);
        receiver->receive(Json(copy, *copy));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "sidelog: a listener threw: %s\n", error.what());
    } catch (...) {
        std::fputs("sidelog: a listener threw\n", stderr);
    }

    void close(std::uint64_t id) noexcept {
        sidelog_buf out = {};
        sidelog_v1_close(cx, id, nullptr, 0, &out);
        sidelog_v1_buf_free(&out);
        // Declared before the lock, so that what the listener captured is destroyed outside it.
        decltype(receivers)::node_type receiver;
        const std::lock_guard lock(mutex);
        receiver = receivers.extract(id);
    }
};

/** NULL for an object that was moved from, which the library refuses. */
inline sidelog_context *raw(const std::shared_ptr<State> &state) noexcept { return state ? state->cx : nullptr; }

class Handle;

/** An open handle that is yet to get an owner. */
struct Opened {
    std::shared_ptr<State> state;
    std::uint64_t id;
};

}  // namespace detail

/** Holds handles, so that they can be exported together. A handle opened without one gets its own. */
class Context {
public:
    Context() : Context(std::nullopt) {}

    /** `max_bytes` limits one input and one decompressed file. It is 1 GiB by default. */
    explicit Context(OptionalInt max_bytes) : state_(std::make_shared<detail::State>()) {
        detail::Args args;
        const std::string_view options = args.number("maxBytes", max_bytes);
        detail::Buffer::call(api().context_new, options.data(), options.size(), detail::State::deliver,
                             state_.get(), &state_->cx);
    }

    Context(Context &&) noexcept = default;
    Context &operator=(Context &&) noexcept = default;

    /** The state of every handle, for `import_state` of this release or a later one. */
    std::string export_state() const {
        return std::string(detail::Buffer::call(api().context_export, detail::raw(state_)).text());
    }

    /** Restores exported state into a context that has had no handles. */
    void import_state(std::string_view state) {
        detail::Buffer::call(api().context_import, detail::raw(state_), state.data(), state.size());
    }

    /** Takes charge of the Log, LiveBuffer, Display, Bus or History that had this `id` in the imported state. */
    template <class Kind>
    Kind adopt(std::uint64_t id) const {
        return Kind(detail::Opened{state_, id});
    }

private:
    friend detail::Handle;

    std::shared_ptr<detail::State> state_;
};

namespace detail {

class Handle {
public:
    explicit Handle(Opened opened) noexcept : state_(std::move(opened.state)), id_(opened.id) {}
    Handle(Handle &&) noexcept = default;

    Handle &operator=(Handle &&other) noexcept {
        Handle previous(std::move(other));
        std::swap(state_, previous.state_);
        std::swap(id_, previous.id_);
        return *this;
    }

    std::uint64_t id() const noexcept { return id_; }

    /** Closes it early, without waiting for calls in flight. Later calls throw. */
    void close() noexcept {
        if (const auto state = state_) state->close(id_);
    }

    ~Handle() { close(); }

protected:
    Handle(const Context &context, sidelog_open open, std::string_view input) : state_(context.state_) {
        Buffer::call(open, raw(state_), input.data(), input.size(), &id_);
    }

    Json call(sidelog_method method, std::string_view input = {}) const {
        // A listener may destroy this very handle during the call.
        const auto state = state_;
        return Buffer::call(method, raw(state), id_, input.data(), input.size());
    }

    std::shared_ptr<State> state_;
    std::uint64_t id_ = 0;
};

}  // namespace detail

/* ==== Side threads ================================================================================================ */

/** SIDE_BOUNDARY_PREFIX, MAX_BUFFERED and the rest, by name. */
inline Json constants() { return detail::pure(api().constants, {}); }

/** {seed, snapshot} */
inline Json build_inheritance(JsonText events, OptionalJson live = {}) {
    return detail::pure(api().build_inheritance, detail::Args().json("live", live).json("events", events));
}

inline std::optional<std::string> open_turn_snapshot(JsonText events, OptionalJson live = {}) {
    return detail::pure(api().open_turn_snapshot, detail::Args().json("live", live).json("events", events))
        .as_optional_string();
}

inline bool has_dangling_tool_call(JsonText events, std::int64_t turn_start) {
    detail::Args args;
    args.number("turnStart", turn_start).json("events", events);
    return detail::pure(api().has_dangling_tool_call, args).as_bool();
}

inline bool boundary_delivered(JsonText events) {
    return detail::pure(api().boundary_delivered, detail::Args().json("events", events)).as_bool();
}

inline bool is_context_injection(JsonText data) {
    return detail::pure(api().is_context_injection, detail::Args().json("data", data)).as_bool();
}

inline std::string boundary_message(OptionalText snapshot = {}, OptionalText boundary_prompt = {}) {
    detail::Args args;
    args.text("snapshot", snapshot).text("boundaryPrompt", boundary_prompt);
    return detail::pure(api().boundary_message, args).as_string();
}

inline std::string side_label(std::string_view question) {
    return detail::pure(api().side_label, detail::Args().text("question", question)).as_string();
}

/** [{id, title, running}] */
inline Json side_thread_rows(JsonText by_id, std::string_view session_id) {
    return detail::pure(api().side_thread_rows, detail::Args().text("sessionId", session_id).json("byId", by_id));
}

inline Json thread_own_log_events(JsonText events) {
    return detail::pure(api().thread_own_log_events, detail::Args().json("events", events));
}

inline Json thread_history(JsonText events) {
    return detail::pure(api().thread_history, detail::Args().json("events", events));
}

inline Json thread_own_events(JsonText entries) {
    return detail::pure(api().thread_own_events, detail::Args().json("entries", entries));
}

inline bool thread_has_completed_turn(JsonText entries) {
    return detail::pure(api().thread_has_completed_turn, detail::Args().json("entries", entries)).as_bool();
}

inline bool thread_trailing_pending(JsonText entries) {
    return detail::pure(api().thread_trailing_pending, detail::Args().json("entries", entries)).as_bool();
}

inline std::optional<std::string> resolve_preset_id(JsonText header, JsonText events) {
    return detail::pure(api().resolve_preset_id, detail::Args().json("header", header).json("events", events))
        .as_optional_string();
}

/* ==== Provider requests =========================================================================================== */

struct SideRequestOptions {
    /** The array of stream payloads that the parent has received so far. */
    OptionalJson partial = {};
    OptionalText boundary_prompt = {};
    /** The request and `partial` are the side thread's own last request and answer. */
    bool follow_up = false;
};

/** {request, repairs}. `provider` is "openai" or "anthropic". */
inline Json side_request(std::string_view provider, JsonText request, std::string_view question,
                         const SideRequestOptions &options = {}) {
    detail::Args args;
    args.text("provider", provider).text("question", question).text("boundaryPrompt", options.boundary_prompt);
    args.flag("followUp", options.follow_up).json("partial", options.partial).json("request", request);
    return detail::pure(api().side_request, args);
}

/** {problems} */
inline Json check_request(std::string_view provider, JsonText request) {
    return detail::pure(api().check_request, detail::Args().text("provider", provider).json("request", request));
}

/** {request, repairs} */
inline Json repair_request(std::string_view provider, JsonText request) {
    return detail::pure(api().repair_request, detail::Args().text("provider", provider).json("request", request));
}

/** {message, complete}. The message is null while the stream has nothing usable. */
inline Json accumulate_stream(std::string_view provider, JsonText chunks) {
    return detail::pure(api().accumulate_stream, detail::Args().text("provider", provider).json("chunks", chunks));
}

/* ==== Logs ======================================================================================================== */

struct LogOptions {
    /** "dsh", "claude-code", "codex" or "acp". A file's is recognised unless given. */
    OptionalText format = {};
};

struct LogRequestOptions {
    /** Members of the request body, such as the model, that override the log's. */
    OptionalJson base = {};
    OptionalInt at = {};
    OptionalJson live = {};
    OptionalText boundary_prompt = {};
};

/** A session log. With `at`, it answers as if it had only that many events. `live` is `LiveBuffer::chunks`. */
class Log : public detail::Handle {
public:
    using Handle::Handle;

    /** An empty log. */
    Log() : Log(LogOptions()) {}
    explicit Log(const LogOptions &options, const Context &context = {})
        : Handle(context, api().log_open, detail::Args().text("format", options.format)) {}

    /** The log in a file, plain or Zstandard. */
    explicit Log(const std::filesystem::path &path, const LogOptions &options = {}, const Context &context = {})
        : Handle(context, api().log_open,
                 detail::Args().text("path", path.string()).text("format", options.format)) {}

    /** Adds raw lines, cut at any byte. {events, kept} */
    Json append(std::string_view lines) { return call(api().log_append, lines); }

    /** Reads what the file has gained. {events, kept} */
    Json refresh() { return call(api().log_refresh); }

    /** {format, header, events, openTurn, ownFrom, boundaryDelivered, warnings} */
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

    /** {request, repairs} */
    Json side_request(std::string_view provider, std::string_view question,
                      const LogRequestOptions &options = {}) const {
        detail::Args args;
        args.text("provider", provider).text("question", question).text("boundaryPrompt", options.boundary_prompt);
        args.number("at", options.at).json("live", options.live).json("base", options.base);
        return call(api().log_side_request, args);
    }

    /** {items, next}. `as` is "transcript", "web" or "history". */
    Json view(std::string_view as, OptionalInt from = {}, OptionalJson live = {}) const {
        return call(api().log_view, detail::Args().text("as", as).number("from", from).json("live", live));
    }
};

/* ==== Live chunks ================================================================================================= */

struct LiveBufferOptions {
    OptionalInt cap = {};
};

/** The chunks of answers that a host streams outside its logs. */
class LiveBuffer : public detail::Handle {
public:
    using Handle::Handle;

    LiveBuffer() : LiveBuffer(LiveBufferOptions()) {}
    explicit LiveBuffer(const LiveBufferOptions &options, const Context &context = {})
        : Handle(context, api().live_open, detail::Args().number("cap", options.cap)) {}

    void push(std::string_view session_id, JsonText frame) {
        call(api().live_push, detail::Args().text("sessionId", session_id).json("frame", frame));
    }

    Json chunks(std::string_view session_id) const {
        return call(api().live_chunks, detail::Args().text("sessionId", session_id));
    }
};

inline Json live_events_of(JsonText chunks, std::int64_t tail_seq) {
    return detail::pure(api().live_events_of, detail::Args().number("tailSeq", tail_seq).json("chunks", chunks));
}

/* ==== Display ===================================================================================================== */

struct DisplayOptions {
    /** A growing text reports only its `delta`. */
    bool lean = false;
};

/** Folds transcript events into blocks as they arrive. */
class Display : public detail::Handle {
public:
    using Handle::Handle;

    Display() : Display(DisplayOptions()) {}
    explicit Display(const DisplayOptions &options, const Context &context = {})
        : Handle(context, api().display_open, detail::Args().flag("lean", options.lean)) {}

    /** {changed?, appended, delta?, closed?, anchored?, alsoAnchored?} */
    Json apply(JsonText event) { return call(api().display_apply, event); }

    /** Each event's result, or null without `results`. */
    Json apply_all(JsonText events, bool results = true) {
        return call(api().display_apply_all, detail::Args().flag("results", results).json("events", events));
    }

    Json note_gap() { return call(api().display_note_gap); }

    Json blocks() const { return call(api().display_blocks); }
};

inline Json derive_display(JsonText events) {
    return detail::pure(api().derive_display, detail::Args().json("events", events));
}

inline Json derive_view(JsonText events) {
    return detail::pure(api().derive_view, detail::Args().json("events", events));
}

inline Json parse_chunk(std::int64_t offset, std::string_view chunk) {
    return detail::pure(api().parse_chunk, detail::Args().number("offset", offset).text("chunk", chunk));
}

inline std::string encode_event(JsonText event) {
    return detail::pure(api().encode_event, detail::Args().json("event", event)).as_string();
}

/* ==== Replay ====================================================================================================== */

/**
 * A listener's place on a bus, which ends when this is destroyed. That does not wait for a delivery that has begun on
 * another thread, so a listener that can run there should own what it uses.
 */
class [[nodiscard]] Subscription : public detail::Handle {
public:
    /** Delivers what was emitted since `Bus::attach`, and from then on each event as it comes. */
    void start() { call(api().bus_start); }

private:
    friend class Bus;

    Subscription(detail::Opened opened, Listener listener, Handlers handlers) : Handle(std::move(opened)) {
        if (!state_) return;
        using detail::Receiver;
        auto receiver = std::make_shared<const Receiver>(Receiver{std::move(listener), std::move(handlers)});
        const std::lock_guard lock(state_->mutex);
        state_->receivers[id_].swap(receiver);
    }
};

struct [[nodiscard]] Attachment {
    /** {events, firstSeq, lastSeq, missed, stale} */
    Json backlog;
    Subscription subscription;
};

struct BusOptions {
    OptionalInt capacity = {};
    OptionalInt last_seq = {};
    OptionalInt max_queued = {};
    OptionalInt max_queued_bytes = {};
};

/** The last seq that a client has, or its Last-Event-ID header. */
using After = std::variant<std::int64_t, std::string_view>;

/** Numbers web events, keeps the newest and hands them to listeners. */
class Bus : public detail::Handle {
public:
    using Handle::Handle;

    Bus() : Bus(BusOptions()) {}
    explicit Bus(const BusOptions &options, const Context &context = {})
        : Handle(context, api().bus_open,
                 detail::Args()
                     .number("capacity", options.capacity)
                     .number("lastSeq", options.last_seq)
                     .number("maxQueued", options.max_queued)
                     .number("maxQueuedBytes", options.max_queued_bytes)) {}

    /** Stamps, stores and delivers an event, and returns it as stamped. */
    Json emit(JsonText event) { return call(api().bus_emit, event); }

    Json since(After after = {}) const { return call(api().bus_since, position(after)); }

    /** {events, firstSeq, lastSeq, missed, stale} */
    Json resume(After after = {}) const { return call(api().bus_resume, position(after)); }

    Subscription subscribe(Listener listener, Handlers handlers = {}) {
        const std::uint64_t id = subscription_in(call(api().bus_subscribe));
        Subscription subscription = adopt_subscription(id, std::move(listener), std::move(handlers));
        subscription.start();
        return subscription;
    }

    /** Resumes and subscribes in one step. Send the backlog, then start the subscription. */
    Attachment attach(Listener listener, After after = {}, Handlers handlers = {}) {
        const Json backlog = call(api().bus_attach, position(after));
        return {backlog, adopt_subscription(subscription_in(backlog), std::move(listener), std::move(handlers))};
    }

    /** Gives a listener to a subscription that this bus had in imported state. */
    Subscription adopt_subscription(std::uint64_t id, Listener listener, Handlers handlers = {}) {
        return Subscription({state_, id}, std::move(listener), std::move(handlers));
    }

    /** {length, lastSeq, watchers} */
    Json info() const { return call(api().bus_info); }

private:
    static detail::Args position(After after) {
        if (const auto *seq = std::get_if<std::int64_t>(&after)) return detail::Args().number("after", *seq);
        return detail::Args().text("after", std::get<std::string_view>(after));
    }

    static std::uint64_t subscription_in(const Json &result) {
        return static_cast<std::uint64_t>(result["subscription"].as_int());
    }
};

inline Json coalesce(JsonText events) {
    return detail::pure(api().coalesce, detail::Args().json("events", events));
}

/** Server-sent events for a backlog, or for any {events?, missed?, stale?, firstSeq?, lastSeq?, keepAlive?}. */
inline std::string sse_frames(JsonText backlog) {
    return std::string(detail::pure(api().sse_frames, backlog).text());
}

/** The frame of one stamped event. */
inline std::string sse_event(JsonText event) {
    return sse_frames(R"({"events":[)" + std::string(event) + "]}");
}

inline std::string sse_keep_alive(std::int64_t last_seq) {
    return sse_frames(R"({"keepAlive":true,"lastSeq":)" + std::to_string(last_seq) + "}");
}

/* ==== History ===================================================================================================== */

struct HistoryOptions {
    /** Each change waits for the disk. */
    bool sync = false;
};

/** Conversations on disk, one file for each session. */
class History : public detail::Handle {
public:
    using Handle::Handle;

    explicit History(const std::filesystem::path &dir, const HistoryOptions &options = {}, const Context &context = {})
        : Handle(context, api().history_open,
                 detail::Args().text("dir", dir.string()).flag("sync", options.sync)) {}

    /** `record` is "user", "assistant", "tool" or another that sidelog_v1_history_append lists with its `opts`. */
    void append(std::string_view session_id, std::string_view record, JsonText opts) {
        call(api().history_append, session(session_id).text("record", record).json("opts", opts));
    }

    /** {sessionId, events, committedSourceIds}, or null */
    Json get(std::string_view session_id) const { return call(api().history_get, session(session_id)); }

    std::optional<std::string> first_user_text(std::string_view session_id) const {
        return call(api().history_first_user_text, session(session_id)).as_optional_string();
    }

    bool has_user_source_id(std::string_view session_id, std::string_view source_id) const {
        return call(api().history_has_user_source_id, session(session_id).text("sourceId", source_id)).as_bool();
    }

    /** {text, ts?, attachments?} of the removed message, or null */
    Json truncate_from_turn(std::string_view session_id, std::int64_t turn_index) {
        return call(api().history_truncate_from_turn, session(session_id).number("turnIndex", turn_index));
    }

    void clear(std::string_view session_id) { call(api().history_clear, session(session_id)); }

    void flush() { call(api().history_flush); }

    /** [{line, offset, bytes, reason}] */
    Json skipped(std::string_view session_id) const { return call(api().history_skipped, session(session_id)); }

    /** [{sessionId, title, modifiedAt, bytes, file, error?}] */
    Json list() const { return call(api().history_list); }

private:
    static detail::Args session(std::string_view id) { return detail::Args().text("sessionId", id); }
};

inline std::string summarize_tool_input(JsonText input) {
    return detail::pure(api().summarize_tool_input, detail::Args().json("input", input)).as_string();
}

}  // namespace sidelog

#endif  /* SIDELOG_HPP */
