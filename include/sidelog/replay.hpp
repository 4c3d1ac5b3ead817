/* Numbered web events, for clients that come late or reconnect. */

#ifndef SIDELOG_REPLAY_HPP
#define SIDELOG_REPLAY_HPP

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "context.hpp"

namespace sidelog {

/**
 * A listener's place on a bus, which ends when this is destroyed. That does not wait for a delivery that has begun on
 * another thread, so a listener that can run there should own what it uses.
 */
class [[nodiscard]] Subscription : public detail::Handle {
public:
    /** Delivers what was emitted since `Bus::attach`, and from then on each event as it comes. */
    void start() { call(api().bus_start); }

    /** What is queued, for a host that asks instead of starting the subscription: {deliveries, more}. */
    Json take(OptionalInt limit = {}) { return call(api().bus_take, detail::Args().number("limit", limit)); }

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
    OptionalText epoch = {};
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
                     .text("epoch", options.epoch)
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

    /** Resumes and subscribes in one step. Send the backlog, then start the subscription, or take from it. */
    Attachment attach(After after, Listener listener = {}, Handlers handlers = {}) {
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

}  // namespace sidelog

#endif  /* SIDELOG_REPLAY_HPP */
