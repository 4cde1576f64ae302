// The data sets that NVIDIA's configs name, with the features and tables that it gives them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::data {

inline constexpr std::string_view kDefaultDataFolder = "tmp_data";  // NVIDIA's

struct NamedFeature {
  std::string name;  // as in Feature::name
  int64_t capacity = 0;
  bool dynamic = false;  // NVIDIA keeps half of such a table on the GPU, and all of any other
};

struct NamedSet {
  enum class Kind { kWholeStars, kHalfStars, kKuaiRand };

  std::string name;
  Kind kind;
  NamedFeature items;
  NamedFeature actions;
  std::vector<NamedFeature> contexts;  // in token order; a log may have only some of them
  std::vector<std::string> tasks;      // with several, the label's bits
  int classes = 0;                     // of a single task

  // The publisher's names for its folder and its files.
  std::string folder;
  std::vector<std::string> log_files;
  std::string user_file;  // empty if there is none
};

std::span<const NamedSet> named_sets();

// Throws an InputError that lists the names if there is no such set.
const NamedSet& named_set(std::string_view name);

}  // namespace hastu::data
