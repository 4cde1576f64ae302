// What a retrieval model has lately made of histories, so that it answers an unchanged one again
// with no pass through the encoder, and without following its links.
//
// The vectors lie in a ring in the device's memory, so a pass writes one run of them, and the
// oldest make way.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "infer/pass/query.h"
#include "ops/topk/unit_vectors.h"

namespace hastu::infer {

using Fingerprint = std::array<uint64_t, 2>;  // of all that a query's model reads of its history

// The part of a user's scores that neither a request's filters nor the trends change.
struct UserSummary {
  std::string owner;
  Fingerprint fingerprint{};
  int32_t slot = 0;              // of the user's vector
  std::vector<int32_t> related;  // items, in rising order
  std::vector<float> scores;     // of those, with their terms
};

class RecentUsers {
 public:
  // It keeps about `capacity`, which may be 0, beside the `batch` users that are being answered.
  RecentUsers(Arena& arena, int32_t capacity, int32_t batch, int width);

  const ops::UnitVectors& vectors() const { return vectors_; }

  Fingerprint fingerprint_of(const Query& query) const;
  // Null if there is none. Its vector lasts until `batch` others have been added.
  std::shared_ptr<UserSummary> find(const std::string& owner, Fingerprint fingerprint) const;

  // Writes the vectors of some of the encoder's rows, and returns the slot of the first.
  int32_t add_vectors(int32_t count, const Tensor& rows, const int32_t* predicting_rows);
  void keep(std::shared_ptr<UserSummary> summary);  // once it is whole

  void erase(const std::string& owner);
  void clear();

 private:
  void vacate(int32_t slot);

  const int32_t capacity_, margin_;
  const uint64_t seed_;
  ops::UnitVectors vectors_;
  int32_t next_ = 0;  // the slot that is written next. The `margin_` from there have no summaries
  std::vector<std::shared_ptr<UserSummary>> by_slot_;
  std::unordered_map<std::string, int32_t> slots_;  // by owner
};

}  // namespace hastu::infer
