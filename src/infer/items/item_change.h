// What is posted about an item.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/json.h"
#include "infer/items/catalogue.h"

namespace hastu::infer {

struct ItemChange {
  std::string id;
  std::string cells_json;  // an object with the columns that change; empty if its row does not
  std::optional<bool> withdrawn;

  bool operator==(const ItemChange&) const = default;
};

Json json_of(const Cell& cell);

// The whole rows of the items whose cells change, as they will be. A cell that the catalogue's
// columns cannot take throws a Refusal, or with Missing::kSkip counts as empty.
data::AttributeTable changed_rows(const Catalogue& catalogue, std::span<const ItemChange> changes,
                                  data::Missing misfits);

}  // namespace hastu::infer
