/* What a failed call throws. */

#ifndef SIDELOG_ERROR_HPP
#define SIDELOG_ERROR_HPP

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "../sidelog.h"
#include "json.hpp"

namespace sidelog {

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
    /** A stable word for the cause, such as "not-found", if it has one. sidelog.h lists them. */
    std::optional<std::string> reason() const { return member("reason").as_optional_string(); }
    /** Where the cause is, when it is in a file. */
    std::optional<std::string> path() const { return member("path").as_optional_string(); }
    OptionalInt line() const { return member("line").is_null() ? OptionalInt() : member("line").as_int(); }

private:
    Json member(std::string_view key) const { return detail_.is_null() ? Json() : detail_[key]; }

    Code code_;
    Json detail_;
};

}  // namespace sidelog

#endif  /* SIDELOG_ERROR_HPP */
