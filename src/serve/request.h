// What the engine can be asked, the limits on it, and how it says no.
#pragma once

#include <cstddef>
#include <string>

#include "core/error.h"
#include "hastu/engine.h"

namespace hastu::serve {

// kAddEvents adds the request's history to its user's.
enum class Action { kRecommend, kRank, kAddEvents, kEraseUser };

inline constexpr size_t kMaxListLength = 32768;  // of a history, and of `exclude`
inline constexpr size_t kMaxCandidates = 4096;
inline constexpr int kMaxTop = 16384;
inline constexpr size_t kMaxIdBytes = 1024;

class Refusal : public InputError {
 public:
  enum class Kind { kInvalid, kUnknownUser, kBusy, kFull };

  // `field` is the request's field at fault, as JSON spells it, or empty.
  Refusal(std::string field, const std::string& message, Kind kind = Kind::kInvalid)
      : InputError(message), field_(std::move(field)), kind_(kind) {}

  const std::string& field() const { return field_; }
  Kind kind() const { return kind_; }

 private:
  std::string field_;
  Kind kind_;
};

// Throws a Refusal for what no model could accept.
void check_request(Action action, const Request& request);

}  // namespace hastu::serve
