#include "data/datasets/checksum.h"

#include <fmt/format.h>
#include <nettle/nettle-meta.h>
#include <nettle/version.h>

#include <cstddef>
#include <fstream>
#include <vector>

#include "core/error.h"

namespace hastu::data {

std::string checksum_of(const std::filesystem::path& path, std::string_view like) {
  const nettle_hash& hash = like.size() == 2 * nettle_md5.digest_size ? nettle_md5 : nettle_sha256;
  std::vector<std::max_align_t> state(hash.context_size / sizeof(std::max_align_t) + 1);
  hash.init(state.data());

  std::ifstream file(path, std::ios::binary);
  std::vector<uint8_t> block(1 << 18);
  while (file) {
    file.read(reinterpret_cast<char*>(block.data()), std::ssize(block));
    hash.update(state.data(), file.gcount(), block.data());
  }
  if (!file.eof()) throw Error("cannot read " + path.string());

  std::vector<uint8_t> digest(hash.digest_size);
#if NETTLE_VERSION_MAJOR >= 4
  hash.digest(state.data(), digest.data());
#else
  hash.digest(state.data(), digest.size(), digest.data());
#endif
  std::string text;
  for (const uint8_t byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace hastu::data
