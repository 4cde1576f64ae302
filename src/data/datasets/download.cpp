#include "data/datasets/download.h"

#include "core/error.h"
#include "core/open_library.h"
#include "core/version.h"

#ifndef HASTU_WITH_CURL

void hastu::data::download(const std::string&, const std::filesystem::path&,
                           const DownloadProgress&) {
  throw Error("this hastu was built without libcurl's headers (Debian's libcurl4-openssl-dev)");
}

#else

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

constexpr long kPatienceSeconds = 60;  // for a connection, or for the next byte
constexpr long kMostRedirects = 10;
constexpr long kRangeNotSatisfiable = 416;

template <class Function>
Function* from_libcurl(const char* name) {
  static void* const library =
      open_library({"libcurl.so.4", "libcurl-gnutls.so.4"}, {},
                   "downloading needs libcurl (Debian's libcurl4)", RTLD_NOW | RTLD_LOCAL);
  void* function = dlsym(library, name);
  if (function == nullptr) throw Error(fmt::format("libcurl has no {}", name));
  return reinterpret_cast<Function*>(function);
}
#define HASTU_CURL(name) from_libcurl<decltype(name)>(#name)

class Transfer {
 public:
  Transfer(const std::string& url, const fs::path& path, const DownloadProgress& progress)
      : handle_(HASTU_CURL(curl_easy_init)(), HASTU_CURL(curl_easy_cleanup)),
        file_(std::fopen(path.c_str(), "abe"), std::fclose),
        path_(path),
        progress_(progress) {
    if (!file_) fail_to_write();
    if (!handle_) throw Error("libcurl cannot start");
    start_ = static_cast<curl_off_t>(fs::file_size(path));
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, (std::string("hastu/") + version()).c_str());
    set(CURLOPT_RESUME_FROM_LARGE, start_);
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMostRedirects);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_WRITEDATA, file_.get());
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &Transfer::report);
    set(CURLOPT_XFERINFODATA, this);
  }

  // False if the server cannot go on from the end of the file.
  bool run() {
    const CURLcode code = HASTU_CURL(curl_easy_perform)(handle_.get());
    if (code == CURLE_WRITE_ERROR || std::fflush(file_.get()) != 0) fail_to_write();
    long status = 0;
    HASTU_CURL(curl_easy_getinfo)(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (start_ > 0 && (code == CURLE_RANGE_ERROR || status == kRangeNotSatisfiable)) return false;
    if (code == CURLE_OK) return true;
    throw Error(message_[0] != '\0' ? message_.data() : HASTU_CURL(curl_easy_strerror)(code));
  }

 private:
  void set(CURLoption option, auto value) {
    if (HASTU_CURL(curl_easy_setopt)(handle_.get(), option, value) != CURLE_OK) {
      throw Error(fmt::format("libcurl refuses its option {}", static_cast<int>(option)));
    }
  }

  static int report(void* transfer, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
    const auto& self = *static_cast<Transfer*>(transfer);
    if (done > 0) self.progress_(self.start_ + done, total > 0 ? self.start_ + total : 0);
    return 0;
  }

  [[noreturn]] void fail_to_write() const {
    throw Error(
        fmt::format("cannot write {}: {}", path_.string(), std::generic_category().message(errno)));
  }

  std::array<char, CURL_ERROR_SIZE> message_{};  // outlives the handle
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  const fs::path& path_;
  const DownloadProgress& progress_;
  curl_off_t start_ = 0;
};

}  // namespace

void download(const std::string& url, const fs::path& file, const DownloadProgress& progress) {
  while (!Transfer(url, file, progress).run()) fs::remove(file);
}

}  // namespace hastu::data

#endif
