// The SASS view has each launch's instructions in order, with their samples:
//
//   "Kernel Name","gemm(float *)",
//   "Address","Source",...,"# Samples",...,"stall_barrier",...
//   "0x7f00","      MOV R1, c[0x0][0x28]",...,"92",...,"0",...
//
// The correlated view, which lacks the kernels that have no line information, says only where each
// came from. An inlined one stands under its own line and under its callers':
//
//   "File Path","/src/gemm.cu"
//   "74","int x = threadIdx.x;","-","-",...
//   "","","0x7f00","      MOV R1, c[0x0][0x28]",...
//
// Neither escapes the quotes in source code, so neither is CSV that a CSV reader can take.

#include "lab/profile/hot_spots.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <utility>

#include "core/table.h"
#include "core/text.h"
#include "lab/profile/stalls.h"

namespace hastu::lab {
namespace {

using Fields = std::vector<std::string_view>;

// None, for a line that the profiler printed around its tables.
Fields fields_of(std::string_view row) {
  constexpr std::string_view kBetween = "\",\"";
  if (!row.starts_with('"')) return {};
  row = row.substr(1, row.rfind('"') - 1);
  Fields fields;
  for (size_t end = 0; (end = row.find(kBetween)) != std::string_view::npos;) {
    fields.push_back(row.substr(0, end));
    row.remove_prefix(end + kBetween.size());
  }
  fields.push_back(row);
  return fields;
}

std::optional<uint64_t> address_in(std::string_view field) {
  uint64_t address = 0;
  if (!field.starts_with("0x")) return std::nullopt;
  const auto read = std::from_chars(field.data() + 2, field.data() + field.size(), address, 16);
  return read.ec == std::errc() ? std::optional(address) : std::nullopt;
}

int64_t count_in(std::string_view field) {
  std::string digits(field);
  std::erase(digits, ',');
  return parse_as<uint32_t>(digits).value_or(0);  // "-" for none
}

// Origins maps an instruction, by its address and SASS, to its source lines: "file:line" to code.
using SourceLines = std::map<std::string, std::string>;
using Origins = std::map<std::pair<std::string_view, std::string_view>, SourceLines>;

Origins origins_in(std::string_view correlated) {
  Origins origins;
  std::string_view file;
  std::string place;
  std::string_view code;
  for (const std::string_view row : split(correlated, '\n')) {
    const Fields fields = fields_of(row);
    if (fields.size() == 2 && fields[0].starts_with("File ")) file = fields[1];
    if (fields.size() < 4) continue;
    if (parse_as<int>(fields[0])) {
      place = fmt::format("{}:{}", file, fields[0]);
      const std::string_view rest = after(row, "\",\"");
      code = trim(before(rest.substr(0, rest.find(R"(","-","-",)")), "\r"));
    } else if (fields[0].empty() && address_in(fields[2])) {
      origins[{fields[2], trim(fields[3])}].emplace(place, code);
    }
  }
  return origins;
}

void add_samples(const Spot& sampled, std::string place, std::string_view code,
                 std::map<std::string, Spot>& spots) {
  Spot& spot = spots[place];
  spot.place = std::move(place);
  spot.code = code;
  spot.lines = sampled.lines;
  spot.samples += sampled.samples;
  for (const auto& [reason, samples] : sampled.reasons) spot.reasons[reason] += samples;
}

std::vector<Spot> hottest_first(const std::map<std::string, Spot>& by_place) {
  std::vector<Spot> spots;
  spots.reserve(by_place.size());
  for (const auto& entry : by_place) spots.push_back(entry.second);
  std::ranges::stable_sort(spots, std::greater(), &Spot::samples);
  return spots;
}

class SampledKernel {
 public:
  void begin_launch() {
    ++launches_;
    entry_.reset();
  }

  void add(const Fields& header, const Fields& row, uint64_t address, const Origins& origins) {
    if (!entry_) entry_ = address;
    Spot sampled;
    for (size_t column = 2; column < std::min(header.size(), row.size()); ++column) {
      const std::string_view title = header[column];
      const int64_t count = count_in(row[column]);
      if (title == "# Samples") sampled.samples = count;
      if (count > 0 && title.starts_with("stall_") && !contains(title, "(")) {
        sampled.reasons[reason_in_column(after(title, "stall_"))] = count;
      }
    }
    if (sampled.samples == 0) return;
    samples_ += sampled.samples;
    Spot instruction = sampled;
    if (const auto found = origins.find({row[0], trim(row[1])}); found != origins.end()) {
      for (const auto& [place, code] : found->second) {
        add_samples(sampled, place, code, lines_);
        instruction.lines.push_back(place);
      }
    }
    add_samples(instruction, fmt::format("{:#06x}", address - *entry_), trim(row[1]),
                instructions_);
  }

  HotSpots named(std::string_view name) const {
    return {std::string(name), launches_, samples_, hottest_first(instructions_),
            hottest_first(lines_)};
  }

 private:
  int launches_ = 0;
  int64_t samples_ = 0;
  std::optional<uint64_t> entry_;  // the address of this launch's first instruction
  std::map<std::string, Spot> instructions_, lines_;
};

std::string share_of(int64_t part, int64_t whole) {
  return fmt::format("{:.0f}%", 100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

// Those that have a tenth of its samples or more.
std::string main_reasons(const Spot& spot) {
  std::vector<std::pair<std::string, int64_t>> reasons(spot.reasons.begin(), spot.reasons.end());
  std::ranges::stable_sort(reasons, std::greater(), [](const auto& each) { return each.second; });
  std::vector<std::string> texts;
  for (const auto& [reason, samples] : reasons) {
    if (10 * samples >= spot.samples)
      texts.push_back(reason + ' ' + share_of(samples, spot.samples));
  }
  return join(texts, ", ");
}

std::string without_folder(const std::string& place) {
  return place.substr(place.rfind('/') + 1);
}

std::string table_of(const std::vector<Spot>& spots, int64_t samples) {
  Table rows;
  for (const Spot& spot : spots) {
    std::vector<std::string> lines(spot.lines.size());
    std::ranges::transform(spot.lines, lines.begin(), without_folder);
    const double share = 100.0 * static_cast<double>(spot.samples) / static_cast<double>(samples);
    rows.push_back({fmt::format("{:5.1f}%", share), without_folder(spot.place), main_reasons(spot),
                    lines.empty() ? spot.code : spot.code + "  // " + join(lines, ", ")});
  }
  return aligned(rows, "   ");
}

}  // namespace

std::vector<HotSpots> read_source_page(std::string_view sass, std::string_view correlated) {
  const Origins origins = origins_in(correlated);
  std::map<std::string_view, SampledKernel> by_name;
  SampledKernel* kernel = nullptr;
  Fields header;
  for (const std::string_view row : split(sass, '\n')) {
    const Fields fields = fields_of(row);
    if (fields.size() < 2) continue;
    if (fields[0] == "Kernel Name") {
      kernel = &by_name[fields[1]];
      kernel->begin_launch();
    } else if (fields[0] == "Address") {
      header = fields;
    } else if (const auto address = address_in(fields[0]); address && kernel != nullptr) {
      kernel->add(header, fields, *address, origins);
    }
  }
  std::vector<HotSpots> kernels;
  kernels.reserve(by_name.size());
  for (const auto& [name, sampled] : by_name) kernels.push_back(sampled.named(name));
  std::erase_if(kernels, [](const HotSpots& each) { return each.samples == 0; });
  std::ranges::stable_sort(kernels, std::greater(), &HotSpots::samples);
  return kernels;
}

std::string to_text(const std::vector<HotSpots>& kernels) {
  std::vector<std::string> texts;
  texts.reserve(kernels.size());
  for (const HotSpots& kernel : kernels) {
    texts.push_back(
        fmt::format("{}  {} samples of {} launch{}\n  by instruction\n{}  by source line\n{}",
                    aligned({{kernel.kernel}}), kernel.samples, kernel.launches,
                    kernel.launches == 1 ? "" : "es", table_of(kernel.instructions, kernel.samples),
                    kernel.lines.empty() ? "    not known: compile the kernel with -lineinfo\n"
                                         : table_of(kernel.lines, kernel.samples)));
  }
  return join(texts, "\n");
}

}  // namespace hastu::lab
