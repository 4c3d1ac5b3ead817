#ifndef CHECK_HPP
#define CHECK_HPP

#undef NDEBUG
#include <cassert>

#include "sidelog.hpp"

constexpr const char *sample = "examples/sample.jsonl";

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/** The exception that `work` must throw. */
template <class Exception = sidelog::Error, class Work>
Exception thrown_by(Work work) {
    try {
        work();
    } catch (const Exception &exception) {
        return exception;
    }
    throw std::logic_error("nothing was thrown");
}

#endif
