#include "lab/compare/side.h"

#include "core/error.h"
#include "core/text.h"
#include "lab/compare/published.h"
#include "lab/input.h"

namespace hastu::lab {
namespace {

bool exists(const std::string& file) {
  std::error_code ignored;
  return std::filesystem::exists(file, ignored);
}

}  // namespace

// A file's own name may have a comma in it.
std::vector<std::string> files_of_side(const std::string& side) {
  const std::vector<std::string_view> parts = split(side, ',');
  if (exists(side) || parts.empty()) return {side};
  return {parts.begin(), parts.end()};
}

SideKind kind_of_side(const std::string& side) {
  if (published_subject(side)) return SideKind::kPublished;
  if (!exists(side) && !contains(side, ",")) {
    throw InputError(side + " is neither a file nor one of " + join(published_names(), ", "));
  }
  for (const std::string& file : files_of_side(side)) {
    const char first = first_character(file);
    if (first == '{' || first == '[') continue;
    if (file == side) return SideKind::kBinary;
    throw InputError(file + " is not a saved result, and only those can be joined with commas");
  }
  return SideKind::kResults;
}

Subject subject_of_side(const std::string& side, const Selection& selection) {
  if (const std::optional<Subject> published = published_subject(side)) return *published;
  if (kind_of_side(side) == SideKind::kBinary) return binary_subject(side, selection);
  Measurements measurements;
  for (const std::string& file : files_of_side(side)) measurements.add(file, read_results(file));
  return measured_subject(measurements);
}

}  // namespace hastu::lab
