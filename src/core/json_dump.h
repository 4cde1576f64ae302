// JSON as text, whatever bytes its strings hold.
#pragma once

#include <string>

namespace hastu {

inline constexpr int kOneLine = -1;
inline constexpr int kIndented = 2;

// Names from other people's files need not be UTF-8. Bytes that JSON cannot carry become U+FFFD.
template <class Json>
std::string dump_json(const Json& json, int indent = kOneLine) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hastu
