/* Requests that model providers accept. */

#ifndef SIDELOG_PROVIDER_HPP
#define SIDELOG_PROVIDER_HPP

#include <string_view>

#include "call.hpp"

namespace sidelog {

struct SideRequestOptions {
    /** The array of stream payloads that the parent has received so far, or its whole response. */
    OptionalJson partial = {};
    OptionalText boundary_prompt = {};
    /** The request and `partial` are the side thread's own last request and answer. */
    bool follow_up = false;
    /** The kind of server, such as "template". By default it follows from the model's name. */
    OptionalText profile = {};
    /** The server took the request, so its messages are kept as they are. */
    bool accepted = false;
    /** Members of the request body that override the parent's. A null one removes it. */
    OptionalJson base = {};
    /** If false, the model must answer in words. */
    bool use_tools = true;
    /** The most input tokens to send. */
    OptionalInt budget = {};
    /** The most tokens of the answer, in the member that the model takes. */
    OptionalInt max_tokens = {};
};

/** {request, repairs, kept, tokens, profile, skipped}. `capabilities` lists the providers and profiles. */
inline Json side_request(std::string_view provider, JsonText request, std::string_view question,
                         const SideRequestOptions &options = {}) {
    detail::Args args;
    args.text("provider", provider).text("question", question).text("boundaryPrompt", options.boundary_prompt);
    args.text("profile", options.profile).flag("accepted", options.accepted).json("base", options.base);
    args.flag("useTools", options.use_tools).number("budget", options.budget).number("maxTokens", options.max_tokens);
    args.flag("followUp", options.follow_up).json("partial", options.partial).json("request", request);
    return detail::pure(api().side_request, args);
}

/** [{rule, index, message}] */
inline Json check_request(std::string_view provider, JsonText request, OptionalText profile = {}) {
    detail::Args args;
    args.text("provider", provider).text("profile", profile).json("request", request);
    return detail::pure(api().check_request, args)["problems"];
}

/** {request, repairs} */
inline Json repair_request(std::string_view provider, JsonText request, OptionalText profile = {}) {
    detail::Args args;
    args.text("provider", provider).text("profile", profile).json("request", request);
    return detail::pure(api().repair_request, args);
}

/** {message, complete, usage, stopReason, skipped}. The message is null while the stream has nothing usable. */
inline Json accumulate_stream(std::string_view provider, JsonText chunks) {
    return detail::pure(api().accumulate_stream, detail::Args().text("provider", provider).json("chunks", chunks));
}

}  // namespace sidelog

#endif  /* SIDELOG_PROVIDER_HPP */
