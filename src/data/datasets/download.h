// One download over HTTP or HTTPS. libcurl is loaded for it, so nothing else needs that library.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace hastu::data {

// In bytes; the total is 0 until it is known. It must not throw.
using DownloadProgress = std::function<void(int64_t done, int64_t total)>;

// Goes on from the end of `file` if the server allows it, and otherwise starts again. Follows
// redirects. Throws an Error if it fails, and leaves what has arrived.
void download(const std::string& url, const std::filesystem::path& file,
              const DownloadProgress& progress);

}  // namespace hastu::data
