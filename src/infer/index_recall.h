// How much of the exact answers an approximate index finds.
#pragma once

#include <optional>

#include "infer/responder.h"

namespace hastu::infer {

inline constexpr int kTopOfRecall = 10;

// The share of the exact top kTopOfRecall that its answers have, over 200 users spread through the
// log, or without a log over as many histories of one item. Nothing if its search is exact.
std::optional<double> index_recall(Responder& responder);

}  // namespace hastu::infer
