/* Conversations on disk. */

#ifndef SIDELOG_HISTORY_HPP
#define SIDELOG_HISTORY_HPP

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "context.hpp"

namespace sidelog {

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

#endif  /* SIDELOG_HISTORY_HPP */
