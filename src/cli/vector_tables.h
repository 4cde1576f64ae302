// A retrieval model's vectors as tables. A user's dot product with an item's is their cosine.
#pragma once

#include <filesystem>

#include "core/readers.h"
#include "infer/responder.h"

namespace hastu::cli {

// Each returns its count of rows.
int64_t write_item_vectors(const std::filesystem::path& path, infer::Responder& responder,
                           const Readers& readers);
int64_t write_user_vectors(const std::filesystem::path& path, infer::Responder& responder,
                           const Readers& readers);

}  // namespace hastu::cli
