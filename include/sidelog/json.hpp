/* Results, and JSON as an argument. */

#ifndef SIDELOG_JSON_HPP
#define SIDELOG_JSON_HPP

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sidelog {

using OptionalText = std::optional<std::string_view>;
using OptionalInt = std::optional<std::int64_t>;

class Log;
class Post;

namespace detail {
class Buffer;
struct State;
}  // namespace detail

/**
 * A result, or a part of one. It keeps its bytes alive, is cheap to copy, and can be passed wherever JSON is taken.
 * Only the library's output gets in, so the accessors find their way through it without validating it again. They throw
 * std::domain_error for a value of another type.
 */
class Json {
public:
    /** null */
    Json() = default;

    /** The JSON itself, to hand to a parser or a socket. */
    std::string_view text() const noexcept { return text_; }

    bool is_null() const noexcept { return text_ == "null"; }

    bool as_bool() const {
        expect(text_ == "true" || text_ == "false", "true or false");
        return text_ == "true";
    }

    std::int64_t as_int() const {
        std::int64_t value = 0;
        const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
        expect(error == std::errc() && end == text_.data() + text_.size(), "a 64-bit integer");
        return value;
    }

    std::string as_string() const {
        expect(text_.front() == '"', "a string");
        std::string plain;
        for (std::string_view rest = text_.substr(1, text_.size() - 2);;) {
            const std::size_t escape = rest.find('\\');
            plain += rest.substr(0, escape);
            if (escape == rest.npos) return plain;
            rest.remove_prefix(escape);
            rest.remove_prefix(unescape(rest, plain));
        }
    }

    std::optional<std::string> as_optional_string() const {
        if (is_null()) return std::nullopt;
        return as_string();
    }

    /** An object's member, or null if it has none of that name. This scans the object. */
    Json operator[](std::string_view key) const {
        expect(text_.front() == '{', "an object");
        const std::vector<Json> members = parts();
        for (std::size_t end = members.size(); end > 0; end -= 2)
            if (members[end - 2].as_string() == key) return members[end - 1];
        return {};
    }

    /** An array's items. */
    std::vector<Json> items() const {
        expect(text_.front() == '[', "an array");
        return parts();
    }

private:
    friend Log;
    friend Post;
    friend detail::Buffer;
    friend detail::State;

    Json(std::shared_ptr<const void> owner, std::string_view text) : owner_(std::move(owner)), text_(text) {}

    void expect(bool holds, const char *type) const {
        if (!holds) throw std::domain_error("expected " + std::string(type) + ", not " + std::string(text_, 0, 40));
    }

    /** The values between this one's brackets. An object's alternate between key and value. */
    std::vector<Json> parts() const {
        constexpr std::string_view space = " \t\r\n";
        std::vector<Json> found;
        for (std::size_t start = 1, at = 1, depth = 1; depth > 0; ++at) {
            const char c = text_[at];
            if (c == '"')
                while (text_[++at] != '"') at += text_[at] == '\\';
            if (c == '[' || c == '{') ++depth;
            if (c == ']' || c == '}') --depth;
            if (depth == 0 || (depth == 1 && (c == ',' || c == ':'))) {
                const std::size_t first = text_.find_first_not_of(space, start);
                const std::size_t last = text_.find_last_not_of(space, at - 1);
                if (first < at) found.push_back(Json(owner_, text_.substr(first, last + 1 - first)));
                start = at + 1;
            }
        }
        return found;
    }

    /** Appends the character that `text` starts by escaping, and returns the length of that escape. */
    static std::size_t unescape(std::string_view text, std::string &plain) {
        if (text[1] != 'u') {
            plain += "\"\\/\b\f\n\r\t"[std::string_view("\"\\/bfnrt").find(text[1])];
            return 2;
        }
        const auto unit_at = [text](std::size_t at) {
            std::uint32_t unit = 0;
            if (text.substr(at, 2) == "\\u") std::from_chars(text.data() + at + 2, text.data() + at + 6, unit, 16);
            return unit;
        };
        const std::uint32_t first = unit_at(0), second = unit_at(6);
        const bool paired = first >> 10 == 0xD800 >> 10 && second >> 10 == 0xDC00 >> 10;
        const std::uint32_t point = paired ? 0x10000 + ((first & 0x3FF) << 10 | (second & 0x3FF)) : first;

        constexpr std::uint32_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
        int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        plain += static_cast<char>(leads[trailing] | point >> 6 * trailing);
        while (trailing-- > 0) plain += static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
        return paired ? 12 : 6;
    }

    std::shared_ptr<const void> owner_;
    std::string_view text_ = "null";
};

/** Borrowed JSON. It is a type of its own so that a Json can be passed for it, but not by mistake for plain text. */
struct JsonText : std::string_view {
    template <class Text, class = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>>>
    JsonText(const Text &text) : std::string_view(text) {}
    JsonText(const Json &json) noexcept : std::string_view(json.text()) {}
};

using OptionalJson = std::optional<JsonText>;

}  // namespace sidelog

#endif  /* SIDELOG_JSON_HPP */
