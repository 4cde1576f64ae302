// The files of a run's folder, and which of them hold the model that it has published.
//
// A run that replaces another is trained in a folder within it. Once it is complete that folder is
// renamed, and from this moment readers go there. Its files then take the old ones' places, and it
// is removed. So whenever a process stops, readers find one whole run.
#pragma once

#include <array>
#include <filesystem>
#include <string>

namespace hastu::store {

inline constexpr const char* kEventsFile = "events.safetensors";
inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kBestFile = "best.safetensors";
inline constexpr const char* kTestedFile = "tested.safetensors";
inline constexpr const char* kStartFile = "start.safetensors";
inline constexpr const char* kExportFile = "exported.safetensors";
inline constexpr const char* kMetricsFile = "metrics.json";
inline constexpr const char* kEpochsFile = "epochs.jsonl";
inline constexpr const char* kStepsFile = "steps.jsonl";
inline constexpr const char* kReportFile = "report.html";

// They are written in the opposite order, and removed in this one.
inline constexpr std::array kFilesLastFirst{kReportFile, kMetricsFile, kStepsFile,      kEpochsFile,
                                            kExportFile, kBestFile,    kCheckpointFile, kTestedFile,
                                            kStartFile,  kEventsFile};

inline constexpr const char* kReplacementFolder = ".replacement";
inline constexpr const char* kCompleteFolder = ".complete";

// kBest answers: it is the last checkpoint too, unless the run keeps another for that. kTested has
// not learnt from the held-out events: it is kBest too, unless the run has trained on them since.
// kStart is the model that a run in stages went on from, in the form of an export.
enum class Which { kBest, kTested, kLast, kStart };

struct ModelFiles {
  std::filesystem::path model;
  std::filesystem::path events;  // empty for an export
  bool is_best = false;
};

// Throws InputError if the folder holds no model.
ModelFiles find_model(const std::filesystem::path& folder, Which which);

// Changes whenever the model that the folder gives may have.
std::string version_of_model(const std::filesystem::path& folder);

// False if it was there already. Throws InputError.
bool create_folder(const std::filesystem::path& path);

// The path for an export in `folder`, which it creates. Throws InputError if that holds a run.
std::filesystem::path prepare_export(const std::filesystem::path& folder);

}  // namespace hastu::store
