// What serving reads or writes as JSON, but for scores. docs/openapi.json describes the requests
// and the answers, and docs/serving.md the journal.
#pragma once

#include <string>
#include <string_view>

#include "serve/engine_status.h"
#include "serve/limits.h"

namespace hastu::serve {

inline constexpr int kMaxJsonDepth = 8;

// Throws a Refusal that names the field.
Request parse_request(Action action, std::string_view json);

// What parse_request() reads back, on one line, for kAddEvents and kEraseUser. Throws a Refusal if
// an ID is not UTF-8.
std::string change_json(const std::string& user, const History& events);

// In these, bytes that are not UTF-8 become U+FFFD.

std::string added_json(const std::string& user, size_t events, bool durable, const Answer& answer);
std::string erased_json(const std::string& user, bool durable);
std::string health_json(const EngineStatus& status);
std::string error_json(std::string_view message, std::string_view field = {});

}  // namespace hastu::serve
