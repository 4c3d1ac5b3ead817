/* Requests that OpenAI and Anthropic accept. */

#ifndef SIDELOG_PROVIDER_HPP
#define SIDELOG_PROVIDER_HPP

#include <string_view>

#include "call.hpp"

namespace sidelog {

struct SideRequestOptions {
    /** The array of stream payloads that the parent has received so far. */
    OptionalJson partial = {};
    OptionalText boundary_prompt = {};
    /** The request and `partial` are the side thread's own last request and answer. */
    bool follow_up = false;
};

/** {request, repairs}. `provider` is "openai" or "anthropic". */
inline Json side_request(std::string_view provider, JsonText request, std::string_view question,
                         const SideRequestOptions &options = {}) {
    detail::Args args;
    args.text("provider", provider).text("question", question).text("boundaryPrompt", options.boundary_prompt);
    args.flag("followUp", options.follow_up).json("partial", options.partial).json("request", request);
    return detail::pure(api().side_request, args);
}

/** [{rule, index, message}] */
inline Json check_request(std::string_view provider, JsonText request) {
    detail::Args args;
    args.text("provider", provider).json("request", request);
    return detail::pure(api().check_request, args)["problems"];
}

/** {request, repairs} */
inline Json repair_request(std::string_view provider, JsonText request) {
    return detail::pure(api().repair_request, detail::Args().text("provider", provider).json("request", request));
}

/** {message, complete}. The message is null while the stream has nothing usable. */
inline Json accumulate_stream(std::string_view provider, JsonText chunks) {
    return detail::pure(api().accumulate_stream, detail::Args().text("provider", provider).json("chunks", chunks));
}

}  // namespace sidelog

#endif  /* SIDELOG_PROVIDER_HPP */
