// The CPU's int8 products of one tile of items with several users, in the widest instructions that
// the processor has, whatever the binary was compiled for.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ops/topk/unit_vectors.h"

namespace hastu::ops {

struct CoarseUser {
  const int8_t* first_quad;
  int32_t sum;  // of its values

  static CoarseUser of(const UnitVectors::View& users, int32_t user);
};

struct alignas(64) TileProducts {
  int32_t of_rows[UnitVectors::kTileRows];
};

struct TileMultiplier {
  std::string_view name;
  // Writes products[u] for users[u]. `tile` is its first row's first quad.
  void (*multiply)(const int8_t* tile, int width, std::span<const CoarseUser> users,
                   TileProducts* products);
};

// Those that this processor can run, the fastest first. All give the same products.
const std::vector<TileMultiplier>& tile_multipliers();

// Of two rows whose values lie end to end.
int32_t coarse_product(const int8_t* one, const int8_t* other, int width);

}  // namespace hastu::ops
