/* Contexts, and what all handles share. */

#ifndef SIDELOG_CONTEXT_HPP
#define SIDELOG_CONTEXT_HPP

#include <cstdint>
#include <cstdio>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "call.hpp"
#include "listener.hpp"

namespace sidelog {

namespace detail {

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

    /** Takes charge of the Log, Thread, LiveBuffer, Display, Bus or History that had this `id` in the state. */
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

    /** Opens one in the context of `sibling`. */
    Handle(const Handle &sibling, sidelog_open open, std::string_view input) : state_(sibling.state_) {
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

}  // namespace sidelog

#endif  /* SIDELOG_CONTEXT_HPP */
