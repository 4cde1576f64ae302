#include "bench/train_report.h"

#include <fmt/format.h>

#include <numeric>

#include "bench/train_timing.h"
#include "core/json.h"

namespace hastu::bench {
namespace {

double tflops(const TrainTiming& timing) {
  return timing.step_flops / timing.step_seconds * 1e-12;
}

double gibibytes(const TrainTiming& timing) {
  return static_cast<double>(timing.memory_bytes) * 0x1p-30;
}

std::string training_json(const Device& device, const std::string& name, const Workload& work,
                          const TrainTiming& timing, double floor) {
  Json json{{"workload", name},
            {"device", device.description()},
            {"steps", work.steps()},
            {"batch", work.config.step.batch_size},
            {"max_tokens", work.config.model.max_tokens()},
            {"tokens_per_step", timing.step_tokens},
            {"tflop_per_step", timing.step_flops * 1e-12},
            {"step_ms", timing.step_seconds * 1e3},
            {"floor_ms", floor * 1e3},
            {"tflops", tflops(timing)},
            {"peak_memory_gib", gibibytes(timing)},
            {"first_loss", timing.first_loss},
            {"loss", timing.loss},
            {"breakdown_ms", nullptr},
            {"kernels", Json::array()}};
  if (!timing.breakdown) {
    json["why_no_breakdown"] = timing.why_no_breakdown;
  } else {
    for (int part = 0; part < kPartCount; ++part) {
      json["breakdown_ms"][kPartNames[part]] = timing.breakdown->seconds[part] * 1e3;
    }
    for (const KernelTime& kernel : timing.breakdown->kernels) {
      json["kernels"].push_back({{"name", kernel.name},
                                 {"part", kPartNames[kernel.part]},
                                 {"calls", kernel.calls},
                                 {"ms", kernel.seconds * 1e3}});
    }
  }
  return json.dump_indented() + '\n';
}

std::string training_text(const Device& device, const std::string& name, const Workload& work,
                          const TrainTiming& timing, double floor) {
  const model::ModelConfig& network = work.config.model;
  std::string text = fmt::format(
      "{} on {}: {} layers of width {}, {} heads of {}\n"
      "{} steps of {} {}sequences of up to {} tokens: {:.0f} tokens and {:.4g} TFLOP a step\n\n"
      "step        {:9.3f} ms\nfloor       {:9.3f} ms\n"
      "speed       {:9.4g} TFLOP/s\npeak memory {:9.2f} GiB\n\n",
      name, device.description(), network.layers, network.width, network.heads, network.head_dim,
      work.steps(), work.config.step.batch_size, work.config.dataset.benchmark ? "synthetic " : "",
      network.max_tokens(), timing.step_tokens, timing.step_flops * 1e-12,
      timing.step_seconds * 1e3, floor * 1e3, tflops(timing), gibibytes(timing));
  if (!timing.breakdown) return text + "No breakdown: " + timing.why_no_breakdown + ".\n";

  const auto& seconds = timing.breakdown->seconds;
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  for (int part = 0; part < kPartCount; ++part) {
    text += fmt::format("{:<12}{:9.3f} ms {:5.1f}%\n", kPartNames[part], seconds[part] * 1e3,
                        100 * seconds[part] / total);
  }
  return text + fmt::format("traced step {:9.3f} ms\n", total * 1e3);
}

}  // namespace

void report_training(const Device& device, const std::string& name, const Workload& work,
                     Format format, std::ostream& out) {
  const TrainTiming timing = time_training(device, work);
  const Ceilings ceilings = measure_ceilings(device);
  double floor = 0;
  for (const Work& phase : timing.phases) floor += ceilings.floor_seconds(phase);
  out << (format == Format::kJson ? training_json : training_text)(device, name, work, timing,
                                                                   floor);
}

}  // namespace hastu::bench
