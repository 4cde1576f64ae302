// The 64-bit keys by which dynamic tables know IDs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/log/id_map.h"

namespace hastu::data {

inline constexpr std::string_view kUnknownId{"\0", 1};  // no log has it, and so no table

// An ID that spells an integer from 0 to 2^63 - 1 in the plain way ("7", not "007" or "+7") is its
// own key. Any other has a hash of its bytes, which is negative. Checkpoints depend on this.
int64_t key_of(std::string_view id);

// Throws an InputError that names two IDs, should their hashes be the same.
std::vector<int64_t> keys_of(const IdMap& ids);

}  // namespace hastu::data
