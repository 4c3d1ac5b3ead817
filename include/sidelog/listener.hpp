/* What a subscription delivers to. */

#ifndef SIDELOG_LISTENER_HPP
#define SIDELOG_LISTENER_HPP

#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>

#include "json.hpp"

namespace sidelog {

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

}  // namespace detail

}  // namespace sidelog

#endif  /* SIDELOG_LISTENER_HPP */
