/*
 * sidelog for C++17. sidelog.h gives the input and result of each call; this header only carries values. Include
 * it, not its parts in sidelog/, which a later release may cut differently.
 *
 *   sidelog::Log log("session.jsonl");
 *   sidelog::Json fork = log.fork();
 *   std::string boundary = sidelog::boundary_message(fork["snapshot"].as_optional_string());
 *
 * A JsonText parameter takes JSON, from any library or none; a std::string_view takes plain text. Text is UTF-8, with
 * half a surrogate pair in its three-byte form (WTF-8). A call that fails throws sidelog::Error.
 *
 * Handles are move-only and close themselves. Threads may share one, but not while it is moved or destroyed.
 */

#ifndef SIDELOG_HPP
#define SIDELOG_HPP

#include "sidelog/display.hpp"
#include "sidelog/history.hpp"
#include "sidelog/live.hpp"
#include "sidelog/log.hpp"
#include "sidelog/provider.hpp"
#include "sidelog/replay.hpp"
#include "sidelog/side.hpp"
#include "sidelog/thread.hpp"

#endif  /* SIDELOG_HPP */
