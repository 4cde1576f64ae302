// What a model can be asked, and how it says no.
#pragma once

#include <optional>
#include <string>

#include "core/error.h"
#include "hastu/engine.h"

namespace hastu::infer {

// kAddEvents adds the request's history to its user's. The last two are for a server.
enum class Action { kRecommend, kRank, kSimilar, kAddEvents, kEraseUser };

class Refusal : public InputError {
 public:
  // kUnknownUser is also for the item of a search for similar ones.
  enum class Kind { kInvalid, kUnknownUser, kBusy, kFull };

  // `field` is the request's field at fault, as JSON spells it, or empty.
  Refusal(std::string field, Message message, Kind kind = Kind::kInvalid)
      : InputError(std::move(message)), field_(std::move(field)), kind_(kind) {}

  const std::string& request_field() const { return field_; }
  Kind kind() const { return kind_; }

  // what() names the command's options. This names the fields of a request: 'times'.
  std::string text_with_fields() const;

 private:
  std::string field_;
  Kind kind_;
};

// Throws a Refusal for what no model could accept.
void check_request(Action action, const Request& request);

}  // namespace hastu::infer
