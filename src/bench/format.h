// How a benchmark reports.
#pragma once

namespace hastu::bench {

enum class Format { kTable, kJson };

}  // namespace hastu::bench
