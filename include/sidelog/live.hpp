/* The chunks of an answer that is still streaming. */

#ifndef SIDELOG_LIVE_HPP
#define SIDELOG_LIVE_HPP

#include <cstdint>
#include <string_view>

#include "context.hpp"

namespace sidelog {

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

}  // namespace sidelog

#endif  /* SIDELOG_LIVE_HPP */
