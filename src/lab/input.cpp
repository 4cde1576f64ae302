#include "lab/input.h"

#include <fmt/format.h>

#include <cerrno>
#include <cmath>
#include <system_error>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace hastu::lab {
namespace {

constexpr size_t kMostBytes = 4 << 20;
constexpr size_t kMostItems = 4096;
constexpr size_t kLongestText = 4096;
constexpr double kLargest = 1e30;

// Spreadsheets and some editors write one.
void skip_byte_order_mark(std::istream& stream) {
  if (stream.peek() == 0xef) stream.ignore(kByteOrderMark.size());
}

void check_limits(const JsonField& field) {
  const Json& json = field.json();
  if (const auto* items = json.as<Json::Array>()) {
    if (items->size() > kMostItems) field.fail(fmt::format("has more than {} items", kMostItems));
    for (const JsonField& item : field.items()) check_limits(item);
  } else if (json.as<Json::Object>()) {
    for (const auto& [key, member] : field.members()) check_limits(member);
  } else if (const auto* text = json.as<std::string>(); text && text->size() > kLongestText) {
    field.fail(fmt::format("is longer than {} bytes", kLongestText));
  } else if (const std::optional<double> number = json.as_number()) {
    if (std::abs(*number) > kLargest) field.fail("is too large");
    if (*number != 0 && std::abs(*number) < 1 / kLargest) field.fail("is too small");
  }
}

}  // namespace

std::ifstream open_input(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw InputError(path.string() + " is a folder, not a file");
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) {
    throw InputError("cannot open " + path.string() + ": " +
                     std::generic_category().message(errno));
  }
  return stream;
}

JsonField read_json(const std::filesystem::path& path) {
  JsonField root = JsonField::parse(read_text(path, kMostBytes), path.string());
  check_limits(root);
  return root;
}

char first_character(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) return 0;  // a pipe can be read only once
  std::ifstream stream = open_input(path);
  skip_byte_order_mark(stream);
  constexpr int kReach = 4096;
  char c = 0;
  for (int index = 0; index < kReach && stream.get(c); ++index) {
    if (!contains(" \t\r\n", {&c, 1})) return c;
  }
  return 0;
}

data::RowReader csv_rows(std::istream& stream, const std::string& file_name) {
  skip_byte_order_mark(stream);
  const auto read = [&stream, file_name](std::span<char> buffer) -> size_t {
    stream.read(buffer.data(), std::ssize(buffer));
    if (stream.bad()) throw InputError("cannot read " + file_name);
    return stream.gcount();
  };
  return {file_name, read, {",", "comma"}};
}

}  // namespace hastu::lab
