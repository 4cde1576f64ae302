// What serving reads or writes as JSON, but for scores. docs/openapi.json describes the requests
// and the answers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "serve/engine_status.h"
#include "serve/limits.h"

namespace hastu::serve {

inline constexpr int kMaxJsonDepth = 8;

enum class ItemAction { kAdd, kWithdraw, kRestore };

// These throw a Refusal that names the field.
Request parse_request(Action action, std::string_view json);
std::vector<state::ItemChange> parse_items(ItemAction action, std::string_view json);

// In these, bytes that are not UTF-8 become U+FFFD.

std::string added_json(const std::string& user, size_t events, const Answer& answer);
std::string items_json(ItemAction action, size_t items, const Answer& answer);
std::string erased_json(const std::string& user);
std::string health_json(const EngineStatus& status);
std::string error_json(std::string_view message, std::string_view field = {});

}  // namespace hastu::serve
