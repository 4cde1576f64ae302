// The most that one request may ask of an engine, which others share.
#pragma once

#include <span>

#include "data/log/log.h"
#include "infer/pass/query.h"
#include "infer/request.h"
#include "state/change.h"

namespace hastu::serve {

using infer::Action;
using infer::Refusal;

inline constexpr size_t kMaxListLength = 32768;  // of a history, of `exclude` and of `items`
inline constexpr size_t kMaxOnlyLength = 1 << 20;
inline constexpr size_t kMaxColumns = 64;  // that an answer shows
inline constexpr size_t kMaxCandidates = infer::kMostCandidates;
inline constexpr int kMaxTop = 16384;
inline constexpr size_t kMaxIdBytes = data::kLongestId;

void check_limits(Action action, const Request& request);     // throws a Refusal
void check_limits(std::span<const state::ItemChange> items);  // likewise

}  // namespace hastu::serve
