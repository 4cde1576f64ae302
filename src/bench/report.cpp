#include "bench/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "bench/attention_timing.h"
#include "core/error.h"
#include "core/json.h"

namespace hastu::bench {
namespace {

struct PassFigures {
  double microseconds, teraflops, floor_microseconds;
};

PassFigures figures_of(const PassTiming& pass, const Ceilings& ceilings) {
  return {pass.seconds * 1e6, pass.work.flops / pass.seconds * 1e-12,
          ceilings.floor_seconds(pass.work) * 1e6};
}

std::string table_heading(const Device& device, DType dtype, const Ceilings& ceilings,
                          size_t name_width) {
  return fmt::format(
      "{}, {}: GEMM {:.3g} TFLOP/s, copy {:.0f} GB/s\n\n"
      "{:{}} {:>12} {:>8} {:>10} {:>7} {:>12} {:>8} {:>10} {:>7} {:>12} {:>9}\n",
      device.description(), name_of(dtype), ceilings.flops * 1e-12, ceilings.bytes * 1e-9, "shape",
      name_width, "forward us", "TFLOP/s", "floor us", "x floor", "backward us", "TFLOP/s",
      "floor us", "x floor", "scratch MiB", "error");
}

std::string table_row(const AttentionTiming& timing, const Ceilings& ceilings, size_t name_width) {
  std::string row = fmt::format("{:{}}", timing.name, name_width);
  if (!timing.unsupported.empty()) return row + "   unsupported: " + timing.unsupported + "\n";
  for (const PassTiming& pass : {timing.forward, timing.backward}) {
    const auto [time, rate, floor] = figures_of(pass, ceilings);
    row += std::isnan(time)
               ? fmt::format(" {:>12} {:>8} {:>10} {:>7}", "-", "-", "-", "-")
               : fmt::format(" {:12.1f} {:8.3g} {:10.1f} {:7.2f}", time, rate, floor, time / floor);
  }
  return row + fmt::format(" {:12} {:9.2g}\n", timing.scratch_bytes >> 20, timing.errors.largest());
}

// Every row has every field, and null where there is no value.
Json json_row(const AttentionTiming& timing, const Device& device, DType dtype,
              const Ceilings& ceilings) {
  const bool ran = timing.unsupported.empty();
  const auto measured = [&](double value) { return ran ? value : NAN; };
  Json row{{"name", timing.name}};
  for (const auto& [prefix, pass] :
       {std::pair<std::string, PassTiming>{"fwd", timing.forward}, {"bwd", timing.backward}}) {
    const auto [time, rate, floor] = figures_of(pass, ceilings);
    row[prefix + "_us"] = measured(time);
    row[prefix + "_tflops"] = measured(rate);
    row[prefix + "_floor_us"] = measured(floor);
    row[prefix + "_bytes"] = std::isnan(time) ? NAN : measured(pass.work.bytes);
  }
  row["bwd_scratch_bytes"] = timing.scratch_bytes;
  const auto gradient = [&](double error) { return dtype == DType::kE4M3 ? NAN : measured(error); };
  row["error"] = {{"out", measured(timing.errors.out)},
                  {"dq", gradient(timing.errors.dq)},
                  {"dk", gradient(timing.errors.dk)},
                  {"dv", gradient(timing.errors.dv)}};
  row["unsupported"] = nullptr;
  if (!ran) row["unsupported"] = timing.unsupported;
  row["device"] = device.description();
  row["dtype"] = name_of(dtype);
  row["gemm_tflops"] = ceilings.flops * 1e-12;
  row["copy_gb_per_s"] = ceilings.bytes * 1e-9;
  return row;
}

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

void report_attention(const Device& device, DType dtype, const std::vector<AttentionShape>& shapes,
                      Format format, std::ostream& out, size_t scratch_limit) {
  size_t name_width = std::string_view("shape").size();
  for (const AttentionShape& shape : shapes) name_width = std::max(name_width, shape.name.size());
  const Ceilings measured = measure_ceilings(device);
  const auto ceilings_in = [&](DType type) {
    Ceilings ceilings = measured;
    if (type == DType::kE4M3) ceilings.flops *= 2;  // the datasheet's ratio to bf16
    return ceilings;
  };
  if (format == Format::kTable)
    out << table_heading(device, dtype, ceilings_in(dtype), name_width) << std::flush;

  std::vector<std::string> json_rows;
  std::vector<std::string> wrong;
  for (const AttentionShape& shape : shapes) {
    const DType type = shape.dtype.value_or(dtype);
    const Ceilings ceilings = ceilings_in(type);
    const double allowed =
        type == DType::kE4M3 ? AttentionErrors::kAllowedInFp8 : AttentionErrors::kAllowed;
    const AttentionTiming timing = time_attention(device, type, shape, scratch_limit);
    if (format == Format::kTable) {
      out << table_row(timing, ceilings, name_width) << std::flush;
    } else {
      json_rows.push_back(json_row(timing, device, type, ceilings).dump());
    }
    if (const AttentionErrors& errors = timing.errors; errors.largest() > allowed) {
      wrong.push_back(fmt::format("{} (out {:.2g}, dq {:.2g}, dk {:.2g}, dv {:.2g}; {} is allowed)",
                                  shape.name, errors.out, errors.dq, errors.dk, errors.dv,
                                  allowed));
    }
  }
  if (format == Format::kJson) out << fmt::format("[\n{}\n]\n", fmt::join(json_rows, ",\n"));
  if (!wrong.empty()) {
    throw Error(fmt::format("attention gave wrong results, by their relative errors, on {}",
                            fmt::join(wrong, ", ")));
  }
}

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
