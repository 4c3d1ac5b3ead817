/* Side threads, from events that the host holds. */

#ifndef SIDELOG_SIDE_HPP
#define SIDELOG_SIDE_HPP

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "call.hpp"

namespace sidelog {

/** SIDE_BOUNDARY_PREFIX, MAX_BUFFERED and the rest, by name. */
inline Json constants() { return detail::pure(api().constants, {}); }

/** {seed, snapshot} */
inline Json build_inheritance(JsonText events, OptionalJson live = {}) {
    return detail::pure(api().build_inheritance, detail::Args().json("live", live).json("events", events));
}

/** {keep, append, snapshot}. `omitted` counts the events that were left out as `events_needed` allows. */
inline Json fork_events(JsonText events, OptionalJson live = {}, OptionalInt omitted = {}) {
    detail::Args args;
    return detail::pure(api().fork_events, args.json("live", live).number("omitted", omitted).json("events", events));
}

/** The events that each function here reads. */
inline Json events_needed() { return detail::pure(api().events_needed, {}); }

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

}  // namespace sidelog

#endif  /* SIDELOG_SIDE_HPP */
