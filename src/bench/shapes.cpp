#include "bench/shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "attention/mask.h"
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

AttentionShape parse_shape(const JsonField& entry) {
  AttentionShape shape{.name = entry["name"].text(),
                       .heads = entry["heads"].count(1, kMaxCount),
                       .head_dim = entry["head_dim"].count(1, kMaxCount),
                       .contexts = entry.get("contexts", 0).count(0, kMaxCount),
                       .targets = entry.get("targets", 0).count(0, kMaxCount)};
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
    const attention::SequenceMask mask({}, length, length, contexts, targets);
    for (int query = 0; query < length; ++query) {
      const auto [history, group] = mask.keys_of(query);
      pairs += (history.end - history.begin) + (group.end - group.begin);
    }
  }
  return pairs * heads;
}

std::vector<AttentionShape> standard_shapes() {
  return parse_shapes(kStandardShapes, "the standard shapes");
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
