#include "store/run_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/error.h"
#include "core/files.h"

namespace hastu::store {
namespace {

namespace fs = std::filesystem;

// A file is replaced by renaming, or else written over.
std::string identity_of(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return "none ";
  return fmt::format("{}:{}:{}.{} ", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

bool is_there(const fs::path& path) {
  std::error_code error;
  const bool found = fs::exists(path, error);
  if (error) throw InputError("cannot read {}: {}", path.string(), error.message());
  return found;
}

}  // namespace

ModelFiles find_model(const fs::path& folder, Which which) {
  if (!is_there(folder) || !fs::is_directory(folder)) {
    throw InputError("{} is not a folder; give the {} folder of `hastu train` or `hastu export`",
                     folder.string(), option("out"));
  }
  const fs::path run = is_there(folder / kCompleteFolder) ? folder / kCompleteFolder : folder;
  if (which == Which::kStart) return {run / kStartFile};
  if (which == Which::kTested && is_there(run / kTestedFile))
    return {run / kTestedFile, run / kEventsFile};
  if (which != Which::kLast && is_there(run / kBestFile)) {
    return {run / kBestFile, run / kEventsFile, true};
  }
  if (is_there(run / kCheckpointFile)) return {run / kCheckpointFile, run / kEventsFile};
  if (is_there(run / kExportFile)) return {run / kExportFile};
  throw InputError("{} holds no trained run: it has no {}", folder.string(), kCheckpointFile);
}

std::string version_of_model(const fs::path& folder) {
  try {
    const ModelFiles files = find_model(folder, Which::kBest);
    // Publishing gives the same files other paths.
    return identity_of(files.model) + identity_of(files.events) + files.model.string();
  } catch (const InputError& error) {
    return error.what();  // opening it will report this
  }
}

bool create_folder(const fs::path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  if (error) throw InputError("cannot use '{}' as a folder: {}", path.string(), error.message());
  return created;
}

fs::path prepare_export(const fs::path& folder) {
  create_folder(folder);
  for (const char* name : {kCheckpointFile, kBestFile, kEventsFile, kCompleteFolder}) {
    if (!is_there(folder / name)) continue;
    throw InputError("{} holds a run ({}), with its users' events; choose another {}",
                     folder.string(), name, option("out"));
  }
  check_writable(folder / kExportFile);
  return folder / kExportFile;
}

}  // namespace hastu::store
