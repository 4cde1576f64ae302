#include "data/log/id_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/random.h"
#include "core/text.h"

namespace hastu::data {

int64_t key_of(std::string_view id) {
  const std::optional<int64_t> number = parse_as<int64_t>(id);
  if (number && (id[0] > '0' || id == "0")) return *number;
  RandomKey hash(id.size());
  for (const unsigned char byte : id) hash = hash.child(byte);
  return static_cast<int64_t>(hash.bits(0) | uint64_t{1} << 63);
}

std::vector<int64_t> keys_of(const IdMap& ids) {
  std::vector<int64_t> keys(ids.size());
  std::vector<std::pair<int64_t, int32_t>> hashed;
  for (int32_t index = 0; index < ids.size(); ++index) {
    keys[index] = key_of(ids[index]);
    if (keys[index] < 0) hashed.emplace_back(keys[index], index);
  }
  std::ranges::sort(hashed);
  const auto twin = std::ranges::adjacent_find(hashed, {}, &std::pair<int64_t, int32_t>::first);
  if (twin != hashed.end()) {
    throw InputError(fmt::format("the IDs '{}' and '{}' have the same 64-bit hash; rename one",
                                 ids[twin[0].second], ids[twin[1].second]));
  }
  return keys;
}

}  // namespace hastu::data
