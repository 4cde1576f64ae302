// Which key a misspelt one was meant to be.
#include <fmt/format.h>

#include <cctype>
#include <numeric>
#include <utility>

#include "config/keys.h"
#include "core/error.h"

namespace hastu::config::keys {
namespace {

// Levenshtein's distance, blind to letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j - 1] + 1});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// How far `written` is from `key`. The field counts for more than the class, so that the right
// field in the wrong class is found; a part of a field ("batch_size") counts as one slip.
size_t distance_to_key(std::string_view written, std::string_view key) {
  const auto class_of = [](std::string_view name) { return name.substr(0, name.rfind('.')); };
  const auto field_of = [](std::string_view name) { return name.substr(name.rfind('.') + 1); };
  size_t field = edit_distance(field_of(written), field_of(key));
  if (field_of(written).size() > 3 && field_of(key).find(field_of(written)) != std::string::npos) {
    field = std::min<size_t>(field, 1);
  }
  return 4 * field + edit_distance(class_of(written), class_of(key));
}

}  // namespace

void refuse_unknown_key(const gin::Binding& binding, const Keys& known) {
  const auto distance = [&](const Key& key) { return distance_to_key(binding.key, key.name); };
  const Key& nearest = *std::ranges::min_element(known, {}, distance);
  const std::string advice = distance(nearest) <= binding.key.size()
                                 ? fmt::format("did you mean {}?", nearest.name)
                                 : "docs/configs.md lists the keys";
  throw InputError(fmt::format("{}: unknown key {}; {}", binding.origin, binding.key, advice));
}

}  // namespace hastu::config::keys
