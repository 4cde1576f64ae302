#include "cli/lab_measure.h"

#include "core/error.h"
#include "core/files.h"

namespace hastu::cli {

Device open_gpu_for(const std::string& command) {
  try {
    return Device::cuda();
  } catch (const Error& error) {
    // The CPU, which the other commands offer, is no cure here.
    const std::string message = error.what();
    throw Error(command + " measures a GPU: " + message.substr(0, message.rfind(';')) +
                "; `hastu doctor` suggests a cure");
  }
}

void require_writable(const std::filesystem::path& path) {
  if (path.empty()) throw InputError("--out needs a file's name");
  check_writable(path);
}

}  // namespace hastu::cli
