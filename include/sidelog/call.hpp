/* One call: its arguments as JSON, and its result or its error. */

#ifndef SIDELOG_CALL_HPP
#define SIDELOG_CALL_HPP

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "../sidelog.h"
#include "error.hpp"
#include "json.hpp"

namespace sidelog {

/** The C functions. It throws if the library that was loaded is older than this header, or of another major version. */
inline const sidelog_api &api() {
    static const sidelog_api *const table = sidelog_get_api(SIDELOG_MAJOR);
    if (table && table->size >= sizeof *table) return *table;
    throw Error(Code::unsupported, std::string("libsidelog ") + sidelog_version() +
                                       " is not compatible; install the release that this program was built with");
}

namespace detail {

/** Receives the result of one call. */
class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer() { sidelog_v1_buf_free(&raw_); }

    template <class Function, class... Values>
    static Json call(Function function, Values... values) {
        const auto out = std::make_shared<Buffer>();
        const std::int32_t status = function(values..., &out->raw_);
        Json result(out, {out->raw_.ptr, out->raw_.len});
        if (status != SIDELOG_OK) throw Error(static_cast<Code>(status), result["message"].as_string(), result);
        return result;
    }

private:
    sidelog_buf raw_ = {};
};

/** Builds the object of a call's arguments. One that is absent is left out. */
class Args {
public:
    Args &json(std::string_view key, OptionalJson value) {
        if (value) begin(key).append(*value) += '}';
        return *this;
    }

    Args &number(std::string_view key, OptionalInt value) { return value ? json(key, std::to_string(*value)) : *this; }

    Args &flag(std::string_view key, bool value) { return json(key, value ? "true" : "false"); }

    Args &text(std::string_view key, OptionalText value) {
        if (!value) return *this;
        begin(key);
        quote(*value) += '}';
        return *this;
    }

    Args &texts(std::string_view key, const std::vector<std::string> &values) {
        begin(key) += '[';
        for (const std::string &value : values) quote(value) += ',';
        if (!values.empty()) text_.pop_back();
        text_ += "]}";
        return *this;
    }

    operator std::string_view() const noexcept { return text_; }

private:
    std::string &begin(std::string_view key) {
        text_.pop_back();
        return text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":");
    }

    std::string &quote(std::string_view value) {
        text_ += '"';
        const auto byte = [&](std::size_t at) -> unsigned {
            return at < value.size() ? static_cast<unsigned char>(value[at]) : 0;
        };
        for (std::size_t at = 0; at < value.size(); ++at) {
            const unsigned c = byte(at);
            if (c == 0xED && byte(at + 1) >> 5 == 0b101 && byte(at + 2) >> 6 == 0b10) {
                escape(0xD000 | (byte(at + 1) & 0x3F) << 6 | (byte(at + 2) & 0x3F));
                at += 2;
            } else if (c < 0x20) {
                escape(c);
            } else {
                if (c == '"' || c == '\\') text_ += '\\';
                text_ += value[at];
            }
        }
        return text_ += '"';
    }

    void escape(unsigned unit) {
        text_ += "\\u";
        for (int shift = 12; shift >= 0; shift -= 4) text_ += "0123456789abcdef"[unit >> shift & 0xF];
    }

    std::string text_ = "{}";
};

inline Json pure(sidelog_pure function, std::string_view input) {
    return Buffer::call(function, input.data(), input.size());
}

}  // namespace detail

/** {providers, profiles, formats, views}: the names that the library in use takes. */
inline Json capabilities() { return detail::pure(api().capabilities, {}); }

/** The release of the library in use, such as "1.0.0". */
inline std::string_view version() noexcept { return sidelog_version(); }

}  // namespace sidelog

#endif  /* SIDELOG_CALL_HPP */
