#include "data/datasets/catalogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/datasets/named_sets.h"

namespace hastu::data {
namespace {

Publication movielens(const std::string& name, const std::string& folder,
                      std::vector<std::string> files, const std::string& checksum) {
  return {
      .name = name,
      .site = "https://files.grouplens.org/datasets/movielens",
      .archive = name + ".zip",
      .checksum = checksum,
      .folder = folder,
      .files = std::move(files),
      .terms =
          "MovieLens is by GroupLens (Harper and Konstan, 2015). It is for research: acknowledge "
          "it in publications, imply no endorsement, and ask GroupLens before any commercial use. "
          "The set's README has the full terms, which also govern redistribution."};
}

Publication kuairand(const std::string& name, const std::string& checksum) {
  const NamedSet& set = named_set(name);
  std::vector<std::string> files = set.log_files;
  files.push_back(set.user_file);
  for (std::string& file : files) file.insert(0, "data/");
  return {
      .name = name,
      .site = "https://zenodo.org/records/10439422/files",
      .archive = set.folder + ".tar.gz",
      .checksum = checksum,
      .folder = set.folder,
      .files = std::move(files),
      .terms =
          "KuaiRand is by Gao et al. (2022), under CC BY-SA 4.0: credit them, and share what you "
          "derive from it under the same licence. See https://kuairand.com."};
}

}  // namespace

// The SHA-256 sums are those that TensorFlow Datasets pins; the MD5 sums are the publishers'.
// GroupLens says that ml-latest-small changes, so it has none.
std::span<const Publication> publications() {
  static const std::array all{
      movielens("ml-100k", "ml-100k", {"u.data"},
                "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"),
      movielens("ml-1m", "ml-1m", {"ratings.dat", "users.dat"},
                "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"),
      movielens("ml-10m", "ml-10M100K", {"ratings.dat"}, "ce571fd55effeba0271552578f2648bd"),
      movielens("ml-20m", "ml-20m", {"ratings.csv"},
                "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3"),
      movielens("ml-25m", "ml-25m", {"ratings.csv"},
                "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"),
      movielens("ml-32m", "ml-32m", {"ratings.csv"}, "d472be332d4daa821edc399621853b57"),
      movielens("ml-latest-small", "ml-latest-small", {"ratings.csv"}, ""),
      kuairand("kuairand-pure", "0820331067a3784d9691136f772b35a7"),
      kuairand("kuairand-1k", "6b0b9c8222d67fcd4c676218edca3f1f"),
      kuairand("kuairand-27k", "3e3c799a24e2d23a4d2c757fbf9adf59")};
  return all;
}

std::string publication_names() {
  std::vector<std::string> names(publications().size());
  std::ranges::transform(publications(), names.begin(), &Publication::name);
  return list_of(names);
}

const Publication& publication(std::string_view name) {
  const std::span<const Publication> all = publications();
  const auto found = std::ranges::find(all, lower_case(name), &Publication::name);
  if (found != all.end()) return *found;
  throw InputError(
      fmt::format("there is no data set {}; the names are {}", cite(name), publication_names()));
}

}  // namespace hastu::data
