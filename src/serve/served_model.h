// One checkpoint, ready to answer, and where checkpoints come from.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "serve/pass/predictor.h"
#include "serve/translator.h"

namespace hastu::serve {

struct Trained {
  std::unique_ptr<model::Model> model;
  data::Interactions log;
  std::string origin;  // "the model from the end of epoch 3"
};

struct Source {
  std::function<Trained(const Device&)> load;
  std::function<std::string()> version;  // changes whenever what load() gives may have
};
Source run_source(const std::filesystem::path& folder);

class ServedModel {
 public:
  // It shares `memory`, if there is any and it is enough, but does not touch it before try_out().
  // Throws InputError for weights that are not numbers.
  ServedModel(Trained trained, const EngineOptions& options,
              std::shared_ptr<const PageMemory> memory);

  // Scores a history, and throws if that fails. The first request then finds the kernels loaded.
  void try_out();

  const Trained& trained() const { return trained_; }
  const std::shared_ptr<const PageMemory>& memory() const { return memory_; }
  Translator& translator() { return translator_; }
  Predictor& predictor() { return predictor_; }

 private:
  Trained trained_;
  std::shared_ptr<const PageMemory> memory_;
  Translator translator_;
  Predictor predictor_;
};

}  // namespace hastu::serve
