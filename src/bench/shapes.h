// The batches that attention is timed on. A file of them is a JSON list, such as
//
//   [{"name": "ranking", "heads": 4, "head_dim": 128, "lengths": [300, 4096],
//     "contexts": 3, "targets": 256, "repeat": 8}]
//
// bench/README.md has all of the fields.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "attention/mask.h"
#include "core/tensor.h"

namespace hastu::bench {

enum class BiasKind { kNone, kTables, kDense, kDenseWithGradient };

struct AttentionShape {
  std::string name;
  int heads = 0;
  int head_dim = 0;
  int contexts = 0;  // in each sequence, and counted in its length
  int targets = 0;
  std::vector<int> lengths;
  int heads_per_key_head = 1;
  attention::MaskRule mask;
  bool as_intervals = false;  // attention gets the mask as each query's key intervals
  BiasKind bias = BiasKind::kNone;
  std::optional<DType> dtype;  // in place of the command's

  int64_t tokens() const;
  int64_t unmasked_pairs() const;  // over all heads

  bool operator==(const AttentionShape&) const = default;
};

std::vector<AttentionShape> standard_shapes();  // bench/shapes.json, built in
std::vector<AttentionShape> variant_shapes();   // and bench/variants.json
std::vector<AttentionShape> read_shapes(const std::filesystem::path& path);

// Keeps the order of `shapes`. An unknown name is an InputError.
std::vector<AttentionShape> only(std::vector<AttentionShape> shapes,
                                 const std::vector<std::string>& names);

}  // namespace hastu::bench
