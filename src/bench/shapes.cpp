#include "bench/shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/files.h"
#include "core/json.h"

namespace hastu::bench {
namespace {

constexpr size_t kMaxFileBytes = 64 << 20;
constexpr int kMaxCount = 1 << 24;  // of anything in a shape

constexpr std::string_view kStandardShapes =
#include "standard_shapes.inc"
    ;

constexpr std::string_view kVariantShapes =
#include "variant_shapes.inc"
    ;

template <class T>
T one_of(const JsonField& field, std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : choices) {
    if (name == field.text()) return value;
    names.push_back(name);
  }
  field.fail(fmt::format("must be one of {}, got '{}'", fmt::join(names, ", "), field.text()));
}

// What makes a shape other than causal, with equal heads and no bias.
void parse_variant(const JsonField& entry, AttentionShape& shape) {
  const JsonField key_heads = entry.get("key_heads", shape.heads);
  if (shape.heads % key_heads.count(1, shape.heads) != 0) key_heads.fail("must divide heads");
  shape.heads_per_key_head = shape.heads / key_heads.count();
  const auto setting = [&](std::string_view name, int fallback) {
    return entry.get(name, fallback).count(-1, kMaxCount);
  };
  shape.mask = {.window_left = setting("window_left", -1),
                .window_right = setting("window_right", 0),
                .global_keys = setting("global_keys", -1),
                .global_queries = setting("global_queries", -1)};
  shape.as_intervals = entry.get("as_intervals", false).boolean();
  shape.bias = one_of<BiasKind>(entry.get("bias", "none"),
                                {{"none", BiasKind::kNone},
                                 {"tables", BiasKind::kTables},
                                 {"dense", BiasKind::kDense},
                                 {"dense_with_gradient", BiasKind::kDenseWithGradient}});
  if (!entry.has("dtype")) return;
  shape.dtype = one_of<DType>(
      entry["dtype"], {{"bf16", DType::kBF16}, {"fp16", DType::kF16}, {"e4m3", DType::kE4M3}});
}

AttentionShape parse_shape(const JsonField& entry) {
  AttentionShape shape{.name = entry["name"].text(),
                       .heads = entry["heads"].count(1, kMaxCount),
                       .head_dim = entry["head_dim"].count(1, kMaxCount),
                       .contexts = entry.get("contexts", 0).count(0, kMaxCount),
                       .targets = entry.get("targets", 0).count(0, kMaxCount)};
  parse_variant(entry, shape);
  const std::vector<JsonField> lengths = entry["lengths"].items();
  const size_t sequences = lengths.size() * entry.get("repeat", 1).count(1, kMaxCount);
  if (sequences > kMaxCount) {
    entry.fail(fmt::format("has {} sequences, which is more than {}", sequences, kMaxCount));
  }
  for (size_t index = 0; index < sequences; ++index) {
    const JsonField& field = lengths[index % lengths.size()];
    const int length = field.count(0, kMaxCount);
    if (length > 0 && length < std::max(shape.contexts, shape.targets)) {
      field.fail(fmt::format("is {}, which cannot hold {} contexts and {} targets", length,
                             shape.contexts, shape.targets));
    }
    shape.lengths.push_back(length);
  }
  if (shape.tokens() < 1 || shape.tokens() > INT32_MAX) {
    entry["lengths"].fail(
        fmt::format("must add up to between 1 and {}, got {}", INT32_MAX, shape.tokens()));
  }
  return shape;
}

std::vector<AttentionShape> parse_shapes(std::string_view text, const std::string& source) {
  const JsonField list = JsonField::parse(text, source);
  std::vector<AttentionShape> shapes;
  for (const JsonField& entry : list.items()) shapes.push_back(parse_shape(entry));
  if (shapes.empty()) list.fail("lists no shapes");
  return shapes;
}

}  // namespace

int64_t AttentionShape::tokens() const {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

int64_t AttentionShape::unmasked_pairs() const {
  int64_t pairs = 0;
  for (const int length : lengths) {
    const attention::SequenceMask sequence(mask, length, length, contexts, targets);
    for (int query = 0; query < length; ++query) {
      const attention::Intervals keys = sequence.keys_of(query);
      pairs += keys.first.size() + keys.second.size();
    }
  }
  return pairs * heads;
}

std::vector<AttentionShape> standard_shapes() {
  return parse_shapes(kStandardShapes, "the standard shapes");
}

std::vector<AttentionShape> variant_shapes() {
  return parse_shapes(kVariantShapes, "the variant shapes");
}

std::vector<AttentionShape> read_shapes(const std::filesystem::path& path) {
  return parse_shapes(read_text(path, kMaxFileBytes), path.string());
}

std::vector<AttentionShape> only(std::vector<AttentionShape> shapes,
                                 const std::vector<std::string>& names) {
  std::vector<std::string> known;
  known.reserve(shapes.size());
  for (const AttentionShape& shape : shapes) known.push_back(shape.name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError(
          fmt::format("no shape is named '{}'; there are {}", name, fmt::join(known, ", ")));
    }
  }
  std::erase_if(shapes,
                [&](const auto& shape) { return std::ranges::count(names, shape.name) == 0; });
  return shapes;
}

}  // namespace hastu::bench
