// Ownership, listeners and threads. Most of what this pins shows only under valgrind.

#include <thread>

#include "check.hpp"

using namespace sidelog;

template <class... Kinds>
constexpr bool move_only = ((std::is_nothrow_move_constructible_v<Kinds> && std::is_nothrow_move_assignable_v<Kinds> &&
                             !std::is_copy_constructible_v<Kinds> && !std::is_copy_assignable_v<Kinds>) &&
                            ...);
static_assert(move_only<Context, Log, Thread, LiveBuffer, Display, Bus, Subscription, History>);

constexpr const char *ping = R"({"t":"ping"})";

bool is_open(const Context &context, std::uint64_t id) try {
    return !context.adopt<Log>(id).info().is_null();
} catch (const Error &error) {
    assert(error.code() == Code::bad_handle);
    return false;
}

void destroying_or_overwriting_a_handle_closes_it() {
    const Context context;
    assert(!is_open(context, [&] { return Log({}, context).id(); }()));

    Log log({}, context), other(sample, {}, context);
    const std::uint64_t overwritten = log.id();
    log = std::move(other);
    assert(!is_open(context, overwritten) && log.info()["openTurn"].as_int() == 2);
    assert(thrown_by([&] { other.info(); }).code() == Code::invalid_argument);
    log.close();
    assert(thrown_by([&] { log.info(); }).code() == Code::bad_handle);
}

void a_result_outlives_its_handle_and_a_subscription_its_bus() {
    const Json header = Log(sample).info()["header"];
    assert(header["id"].as_string() == "sample");
    Subscription orphan = Bus().subscribe([](const Json &) {});
    assert(thrown_by([&] { orphan.start(); }).code() == Code::bad_handle);
}

void a_listener_that_throws_harms_no_other() {
    Bus bus;
    int caught = 0, seen = 0;
    const auto count = [&](std::exception_ptr error) {
        caught += thrown_by<int>([&] { std::rethrow_exception(error); });
    };
    const auto handled = bus.subscribe([](const Json &) { throw 1; }, {nullptr, count});
    const auto reported = bus.subscribe([](const Json &event) { event["t"].as_int(); });
    const auto unknown = bus.subscribe([](const Json &) { throw 1; });
    const auto sound = bus.subscribe([&](const Json &) { ++seen; });
    bus.emit(ping);
    bus.emit(ping);
    assert(caught == 2 && seen == 2);
}

void a_listener_may_destroy_its_subscription_and_its_bus() {
    auto bus = std::make_unique<Bus>();
    std::optional<Subscription> subscription;
    Json kept;
    subscription = bus->subscribe([&, owned = std::string(100, 'x')](const Json &event) {
        subscription.reset();
        bus.reset();
        assert(owned == std::string(100, 'x'));
        kept = event;
    });
    assert(bus->emit(ping)["seq"].as_int() == 1 && !bus && kept["seq"].as_int() == 1);
}

void falling_behind_is_told_to_on_overflow() {
    for (const BusOptions &options : {BusOptions{{}, {}, 2}, BusOptions{{}, {}, {}, 100}}) {
        Bus bus(options);
        std::int64_t seen = 0, resume_after = -1;
        auto attached = bus.attach(0, [&](const Json &) { ++seen; }, {[&](std::int64_t seq) { resume_after = seq; }});
        for (int count = 0; count < 5; ++count) bus.emit(ping);
        attached.subscription.start();
        assert(seen < 5 && resume_after == seen);
    }
}

void threads_emit_in_one_order_while_others_come_and_go() {
    Bus bus;
    std::int64_t last = 0;
    const auto subscription = bus.subscribe([&](const Json &event) { assert(event["seq"].as_int() == ++last); });
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; ++thread)
        threads.emplace_back([&] {
            for (int count = 0; count < 50; ++count) {
                const auto passing = bus.subscribe([](const Json &) {});
                bus.emit(ping);
            }
        });
    for (std::thread &thread : threads) thread.join();
    assert(last == 200 && bus.info()["watchers"].as_int() == 1);
}

void exported_state_carries_on_in_another_context() {
    const Context old;
    Bus bus({}, old);
    const auto subscription = bus.subscribe([&](const Json &) {
        assert(thrown_by([&] { old.export_state(); }).code() == Code::busy);
    });
    bus.emit(ping);

    Context next;
    next.import_state(old.export_state());
    Bus restored = next.adopt<Bus>(bus.id());
    Json seen;
    const auto adopted = restored.adopt_subscription(subscription.id(), [&](const Json &event) { seen = event; });
    restored.emit(ping);
    assert(seen["seq"].as_int() == 2);
}

int main() {
    destroying_or_overwriting_a_handle_closes_it();
    a_result_outlives_its_handle_and_a_subscription_its_bus();
    a_listener_that_throws_harms_no_other();
    a_listener_may_destroy_its_subscription_and_its_bus();
    falling_behind_is_told_to_on_overflow();
    threads_emit_in_one_order_while_others_come_and_go();
    exported_state_carries_on_in_another_context();
}
