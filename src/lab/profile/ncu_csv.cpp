#include "lab/profile/ncu_csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "lab/input.h"
#include "lab/profile/details_page.h"
#include "lab/profile/metrics.h"

namespace hastu::lab {
namespace {

using Strings = std::vector<std::string>;

// Unless told otherwise the profiler picks a prefix for each value: "Gbyte/s", "cycle/nsecond".
double unit_scale(std::string_view unit) {
  if (contains(unit, "/")) return unit_scale(before(unit, "/")) / unit_scale(after(unit, "/"));
  constexpr std::pair<char, double> kPrefixes[] = {
      {'n', 1e-9}, {'u', 1e-6}, {'m', 1e-3}, {'K', 1e3}, {'M', 1e6}, {'G', 1e9}, {'T', 1e12}};
  for (const auto& [prefix, scale] : kPrefixes) {
    if (!unit.starts_with(prefix)) continue;
    const std::string base = lower_case(unit.substr(1));
    if (base == "s" || base == "second" || base == "byte" || base == "hz") return scale;
  }
  return 1;
}

// Nothing for "n/a" and for metrics that are text.
std::optional<double> read_value(const data::RowReader& reader, std::string_view text,
                                 std::string_view unit) {
  std::string digits(text);
  std::erase(digits, ',');
  const std::optional<double> value = parse_finite(digits);
  if (!value) return std::nullopt;
  const size_t point = std::min(text.find('.'), text.size());
  for (size_t index = 0; index < text.size(); ++index) {
    const bool parts_thousands = index < point && (point - index) % 4 == 0;
    if (text[index] == ',' && !parts_thousands) {
      reader.fail(cite(text) + " has a decimal comma; export again with LC_ALL=C");
    }
  }
  return *value * unit_scale(unit);
}

class PageReader {
 public:
  PageReader(const data::RowReader& reader, data::Row header)
      : reader_(reader), header_(header.begin(), header.end()) {}

  void add_row(data::Row row) {
    if (row[0].empty()) {  // under the raw page's header
      units_.assign(row.begin(), row.end());
      return;
    }
    // The program's own output, and the profiler's side tables, do not begin with two IDs.
    if (row.size() <= column("Kernel Name") || !parse_finite(row[0]) ||
        (column("Process ID") == 1 && !parse_finite(row[1]))) {
      return;
    }
    const bool is_details = column("Metric Value") < header_.size();
    if (row.size() <= (is_details ? column("Metric Value") : header_.size() - 1)) {
      reader_.fail("the row is cut short");
    }
    begin_launch(row);
    is_details ? add_detail(row) : add_raw(row);
  }

  std::vector<KernelProfile> finish() {
    end_launch();
    std::vector<KernelProfile> kernels;
    kernels.reserve(kernels_.size());
    for (auto& entry : kernels_) kernels.push_back(std::move(entry.second));
    std::ranges::stable_sort(kernels, std::greater(), &KernelProfile::total_seconds);
    return kernels;
  }

 private:
  size_t column(std::string_view title) const {
    return std::ranges::find(header_, title) - header_.begin();
  }
  std::string_view field(data::Row row, std::string_view title) const {
    const size_t index = column(title);
    return index < std::min(row.size(), header_.size()) ? row[index] : "";
  }

  void begin_launch(data::Row row) {
    const std::string id = fmt::format("{} {}", row[0], field(row, "Kernel Name"));
    if (id == id_) return;
    end_launch();
    id_ = id;
    launch_ = {std::string(field(row, "Kernel Name")), std::string(field(row, "Grid Size")),
               std::string(field(row, "Block Size"))};
  }

  void end_launch() {
    if (id_.empty()) return;
    id_.clear();
    const double seconds = launch_[metric::kSeconds].value_or(0);
    KernelProfile& kernel = kernels_[{launch_.name, launch_.grid, launch_.block}];
    launch_.launches = kernel.launches += 1;
    launch_.total_seconds = kernel.total_seconds += seconds;
    if (seconds >= kernel[metric::kSeconds].value_or(0)) kernel = std::move(launch_);
  }

  void add_raw(data::Row row) {
    for (size_t index = 0; index < header_.size(); ++index) {
      // The topology's lists of numbers would pass for decimal commas.
      const std::string& name = header_[index];
      if (!contains(name, "__") || name.starts_with("numa__") || name.starts_with("nvlink__"))
        continue;
      const std::string_view unit = index < units_.size() ? units_[index] : std::string_view();
      if (const auto value = read_value(reader_, row[index], unit)) {
        launch_.metrics[name] = *value;
      }
    }
  }

  void add_detail(data::Row row) {
    const std::string_view unit = field(row, "Metric Unit");
    if (const auto value = read_value(reader_, field(row, "Metric Value"), unit)) {
      launch_.metrics.emplace(raw_name(field(row, "Metric Name"), unit), *value);
    }
    for (auto& metric : metrics_in_rule(field(row, "Rule Description"))) {
      launch_.metrics.insert(std::move(metric));
    }
  }

  const data::RowReader& reader_;
  Strings header_;
  Strings units_;
  std::string id_;  // of launch_; empty between launches
  KernelProfile launch_;
  std::map<std::array<std::string, 3>, KernelProfile> kernels_;
};

}  // namespace

std::optional<double> KernelProfile::operator[](std::string_view metric) const {
  const auto entry = metrics.find(metric);
  return entry == metrics.end() ? std::nullopt : std::optional(entry->second);
}

std::vector<KernelProfile> read_ncu_csv(std::istream& stream, const std::string& file_name) {
  data::RowReader reader = csv_rows(stream, file_name);
  std::optional<PageReader> page;
  std::string failure;
  for (data::Row row = reader.next(); !row.empty(); row = reader.next()) {
    if (row[0].starts_with("==ERROR==") || contains(row[0], "==WARNING== No kernels")) {
      if (failure.empty()) failure = explain_ncu_message(join({row.begin(), row.end()}, ", "));
    } else if (row[0] == "ID" && std::ranges::find(row, "Kernel Name") != row.end()) {
      if (page) reader.fail("a second table begins; give each its own file");
      page.emplace(reader, row);
    } else if (page) {
      page->add_row(row);
    }
  }
  std::vector<KernelProfile> kernels;
  if (page) kernels = page->finish();
  if (!kernels.empty()) return kernels;
  if (!failure.empty()) throw InputError(file_name + " has no launches. " + failure);
  throw InputError(file_name + " has no table of launches; 'ncu --csv --page raw' writes one");
}

std::string explain_ncu_message(std::string_view line) {
  constexpr std::pair<std::string_view, std::string_view> kCures[] = {
      {"ERR_NVGPUCTRPERM",
       "Only administrators may read this GPU's counters. Run as root (in a container, with "
       "--cap-add=SYS_ADMIN), or load the driver with 'options nvidia "
       "NVreg_RestrictProfilingToAdminUsers=0' in /etc/modprobe.d and reboot."},
      {"resource was unavailable",
       "Another program holds the counters. Stop it; for DCGM, run 'dcgmi profile --pause'."},
      {"failed to connect to the CUDA driver",
       "Profile on a machine with a GPU and its driver, with --save, and read that file here."},
      {"No kernels were profiled",
       "Check that the command uses the GPU, and that --kernel and --skip leave it a launch."},
      {"not supported", "Use a release of Nsight Compute that supports this GPU and driver."},
      {"not compatible", "Use a release of Nsight Compute that supports this GPU and driver."},
  };
  std::string text = "Nsight Compute said: " + printable(trim(after(after(line, "=="), "==")));
  for (const auto& [symptom, cure] : kCures) {
    if (contains(line, symptom)) return text.append("\n").append(cure);
  }
  return text;
}

}  // namespace hastu::lab
