// Where an engine's models come from, and how each is made ready to serve.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "infer/responder.h"

namespace hastu::serve {

struct Source {
  std::function<infer::Trained(const Device&)> load;
  std::function<std::string()> version;  // changes whenever what load() gives may have
  std::filesystem::path folder;          // of the run, if there is one
};

// The model that a run has published, with its users' events; or an exported one. It is loaded
// again when `items` changes too.
Source run_source(const std::filesystem::path& folder, const infer::NewerItems& items = {});

// With its graphs captured. It shares `memory`, if there is any and it is enough, but does not
// touch it before warm_up().
std::unique_ptr<infer::Responder> make_responder(infer::Trained trained,
                                                 const EngineOptions& options,
                                                 std::shared_ptr<const infer::PageMemory> memory);

// Scores a history, and throws if that fails. The first request then finds the kernels loaded.
void warm_up(infer::Responder& responder);

}  // namespace hastu::serve
