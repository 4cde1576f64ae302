// A basket is the events that one user has at one time. Their order in a file says nothing, so they
// are given one that depends on their items alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/splits.h"

namespace hastu::data {

bool has_baskets(const Interactions& log);  // of more than one event

EventRange basket_at(const Interactions& log, int32_t user, int64_t event);

// For each place of a history in that order, the event that belongs there. It is empty if all are
// in their places.
std::vector<int32_t> basket_order(std::span<const int32_t> items, std::span<const int64_t> times);
void reorder(std::span<int32_t> values, std::span<const int32_t> order);

void order_baskets(Interactions& log);

}  // namespace hastu::data
