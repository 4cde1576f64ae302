// What is posted about an item.
#pragma once

#include <span>

#include "core/json.h"
#include "infer/items/catalogue.h"
#include "state/change.h"

namespace hastu::infer {

using state::ItemChange;

Json json_of(const Cell& cell);

// The whole rows of the items whose cells change, as they will be. A cell that the catalogue's
// columns cannot take throws a Refusal, or with Missing::kSkip counts as empty.
data::AttributeTable changed_rows(const Catalogue& catalogue, std::span<const ItemChange> changes,
                                  data::Missing misfits);

}  // namespace hastu::infer
