// The embedding benchmark as the user sees it.
#pragma once

#include <ostream>

#include "bench/embedding_timing.h"
#include "bench/format.h"

namespace hastu::bench {

// If the table gave a wrong result, it throws an Error after writing the report.
void report_embedding(const Device& device, const EmbeddingCase& work, Format format,
                      std::ostream& out);

}  // namespace hastu::bench
