// A file's checksum, by Nettle.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace hastu::data {

// In hexadecimal: MD5 if `like` is as long as such a sum, and otherwise SHA-256.
std::string checksum_of(const std::filesystem::path& path, std::string_view like);

}  // namespace hastu::data
