#include "bench/embedding_report.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/json.h"

namespace hastu::bench {
namespace {

// A lost or doubled gradient of the most frequent ID errs by about 1e-3.
constexpr double kLargestError = 2e-4;

std::string as_json(const Device& device, const EmbeddingCase& work,
                    const EmbeddingTiming& timing) {
  return Json{{"device", device.description()},
              {"batch", work.batch},
              {"width", work.width},
              {"rows", work.rows},
              {"ids", work.ids.value_or(work.rows)},
              {"exponent", work.exponent},
              {"optimizer", work.optimizer},
              {"eviction", work.eviction},
              {"gpu_mib", work.gpu_mib},
              {"prefetch", work.prefetch},
              {"step_us", timing.step_seconds * 1e6},
              {"find_us", timing.find_seconds * 1e6},
              {"read_us", timing.read_seconds * 1e6},
              {"update_us", timing.update_seconds * 1e6},
              {"distinct_ids", timing.distinct_ids},
              {"evictions_per_step", timing.evictions_a_step},
              {"share_on_host", timing.share_on_host},
              {"error", timing.error}}
      .dump_indented();
}

std::string as_text(const Device& device, const EmbeddingCase& work,
                    const EmbeddingTiming& timing) {
  return fmt::format(
      "{}: {} rows of width {}, {}, {}\n"
      "{} synthetic IDs a step: {} distinct, {:.1f}% of those in host memory, {:.0f} evictions\n\n"
      "find    {:10.1f} us\nread    {:10.1f} us\nupdate  {:10.1f} us\nstep    {:10.1f} us\n"
      "error   {:10.2g}",
      device.description(), work.rows, work.width, work.optimizer, work.eviction, work.batch,
      timing.distinct_ids, 100 * timing.share_on_host, timing.evictions_a_step,
      timing.find_seconds * 1e6, timing.read_seconds * 1e6, timing.update_seconds * 1e6,
      timing.step_seconds * 1e6, timing.error);
}

}  // namespace

void report_embedding(const Device& device, const EmbeddingCase& work, Format format,
                      std::ostream& out) {
  const EmbeddingTiming timing = time_embedding(device, work);
  out << (format == Format::kJson ? as_json : as_text)(device, work, timing) << '\n';
  if (!(timing.error <= kLargestError)) {
    throw Error(
        fmt::format("the table's rows are wrong: their error is {:.2g}, and {:.2g} is allowed",
                    timing.error, kLargestError));
  }
}

}  // namespace hastu::bench
