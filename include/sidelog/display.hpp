/* Transcript events, and the blocks that a person reads. */

#ifndef SIDELOG_DISPLAY_HPP
#define SIDELOG_DISPLAY_HPP

#include <cstdint>
#include <string>
#include <string_view>

#include "context.hpp"

namespace sidelog {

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

}  // namespace sidelog

#endif  /* SIDELOG_DISPLAY_HPP */
