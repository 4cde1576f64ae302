// Puts a published data set into a folder: its archive, verified, and beside it what that holds.
// Each has its name only once it is whole, and nothing that is there already is replaced.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "data/datasets/catalogue.h"
#include "data/datasets/download.h"

namespace hastu::data {

struct FetchOptions {
  std::filesystem::path out;
  std::string mirror;  // takes the place of the publication's site
  std::function<void(const std::string&)> say = [](const std::string&) {};
  DownloadProgress progress = [](int64_t, int64_t) {};
};

void fetch(const Publication& set, const FetchOptions& options);

}  // namespace hastu::data
