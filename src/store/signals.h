// A model's counted signals, as tensors of its file.
#pragma once

#include "model/vocabulary.h"
#include "signals/signals.h"
#include "store/file.h"

namespace hastu::store {

// They must last until the file is written.
void add_signals(FileWriter& file, const signals::Signals& signals);

// None if the file has none. Throws InputError if they do not fit the model.
signals::Signals read_signals(const StoredFile& file, const model::ModelConfig& config);
std::vector<signals::Combiner> read_combiners(const StoredFile& file);

}  // namespace hastu::store
