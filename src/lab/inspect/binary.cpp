// cuobjdump lists a large library's kernels in seconds, but would disassemble them for an hour. So
// the list comes first, and only the cubins that hold selected kernels are extracted and read.
#include "lab/inspect/binary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "core/error.h"
#include "core/table.h"
#include "core/text.h"
#include "lab/input.h"
#include "lab/inspect/fat_pieces.h"
#include "lab/inspect/listing.h"
#include "lab/tool.h"

namespace hastu::lab {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kCubinsAtOnce = 128;         // bounds the temporary files
constexpr size_t kLongestArgument = 100'000;  // Linux allows 128 KiB

enum class Format { kText, kCubin, kFatBinary };

Format format_of(const fs::path& path) {
  std::ifstream stream = open_input(path);
  if (!fs::is_regular_file(path)) return Format::kText;  // a pipe is read only once
  std::string head(256, '\0');
  head.resize(stream.read(head.data(), std::ssize(head)).gcount());
  constexpr size_t kMachineOffset = 18;
  constexpr char kCudaMachine = '\xbe';
  if (head.starts_with("\177ELF") && head.size() > kMachineOffset &&
      head[kMachineOffset] == kCudaMachine) {
    return Format::kCubin;
  }
  const bool binary = head.starts_with("!<") || head.find('\0') != std::string::npos;
  return binary ? Format::kFatBinary : Format::kText;
}

fs::path require_tool(std::string_view name) {
  if (const std::optional<fs::path> path = find_tool(name)) return *path;
  throw Error(fmt::format(
      "{} is not on PATH or in $CUDA_HOME/bin. It comes with the CUDA toolkit, or without it from "
      "'pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm', in site-packages/nvidia/cu13/bin",
      name));
}

class Cuobjdump {
 public:
  Cuobjdump(const fs::path& subject, bool disassembles)
      : subject_(subject), program_(require_tool("cuobjdump")) {
    if (!disassembles) return;
    environment_ = {"NVDISASM_PATH=" + require_tool("nvdisasm").parent_path().string()};
  }

  void run(const fs::path& file, Words words, const std::function<void(std::string_view)>& on_line,
           const fs::path& folder = {}) const {
    words.insert(words.begin(), program_);
    words.push_back(fs::absolute(file));
    const fs::path errors = scratch_.path() / "errors";
    const int status = run_tool({words, folder, environment_, errors}, on_line);
    if (status == 0) return;
    std::string reason = fmt::format("it ended with status {}", status);
    std::ifstream stream(errors);
    for (std::string line; std::getline(stream, line);) {
      if (contains(line, "does not contain device code")) {
        throw InputError(subject_ + " holds no CUDA code, or is cut short");
      }
      if (contains(line, "fatal") || contains(line, "error")) {
        throw InputError(fmt::format(
            "cuobjdump cannot read {}, which is damaged or needs another release of the tools: {}",
            subject_, printable(line)));
      }
      if (!line.empty()) reason = printable(line);
    }
    throw Error(fmt::format("cuobjdump failed on {}: {}", subject_, reason));
  }

  void read(const fs::path& file, Words options, const KernelSink& sink) const {
    ListingReader reader(sink);
    run(file, std::move(options), [&](std::string_view line) { reader.add_line(line); });
    reader.finish();
  }

 private:
  std::string subject_;
  fs::path program_;
  Words environment_;
  TemporaryFolder scratch_;
};

Words everything() {
  return {"-elf", "-res-usage", "-sass"};
}

// The names under which cuobjdump extracts a file's cubins, in order; none if some would collide,
// or could not be asked for.
Words cubin_names(const Cuobjdump& tool, const fs::path& path) {
  Words names;
  tool.run(path, {"-lelf"}, [&](std::string_view line) {
    if (line.starts_with("ELF file")) names.emplace_back(after(line, ": "));
  });
  const bool usable = std::set(names.begin(), names.end()).size() == names.size() &&
                      std::ranges::none_of(names, [](const std::string& name) {
                        return name.find_first_of(",/ ") != std::string::npos;
                      });
  return usable ? names : Words{};
}

void read_selected_cubins(const Cuobjdump& tool, const fs::path& path, const Selection& selection,
                          const KernelSink& sink, const KernelSink& on_listed) {
  std::map<size_t, std::string> wanted;  // a cubin's number, from 1, and its selected symbols
  ListingReader list([&](const Kernel& kernel) {
    on_listed(kernel);
    if (!selection.matches(kernel)) return;
    std::string& symbols = wanted[list.cubins()];
    if (selection.name.empty() || symbols.size() > kLongestArgument) return;
    symbols += (symbols.empty() ? "" : ",") + kernel.symbol;
  });
  tool.run(path, {"-res-usage"}, [&](std::string_view line) { list.add_line(line); });
  list.finish();
  if (wanted.empty()) return;

  const Words names = cubin_names(tool, path);
  if (names.empty() || names.size() != list.cubins()) return tool.read(path, everything(), sink);

  for (auto next = wanted.begin(); next != wanted.end();) {
    auto cubin = next;
    Words batch;
    for (; next != wanted.end() && batch.size() < kCubinsAtOnce; ++next) {
      batch.push_back(names.at(next->first - 1));
    }
    const TemporaryFolder folder;
    const auto ignore = [](std::string_view) {};
    tool.run(path, {"-xelf", join(batch, ",")}, ignore, folder.path());
    for (const std::string& name : batch) {
      const std::string& symbols = cubin++->second;
      Words options = everything();
      if (!symbols.empty() && symbols.size() <= kLongestArgument) {
        options.insert(options.end(), {"-fun", symbols});
      }
      tool.read(folder.path() / name, options, sink);
    }
  }
}

}  // namespace

void read_kernels(const fs::path& path, const Selection& selection, const KernelSink& sink) {
  std::set<std::string> architectures;
  const KernelSink note = [&](const Kernel& kernel) { architectures.insert(kernel.arch); };
  bool found = false;
  const KernelSink filter = [&](const Kernel& kernel) {
    note(kernel);
    if (!selection.matches(kernel)) return;
    found = true;
    sink(kernel);
  };

  if (const Format format = format_of(path); format == Format::kText) {
    ListingReader reader(filter);
    std::ifstream stream = open_input(path);
    for (std::string line; std::getline(stream, line);) reader.add_line(line);
    reader.finish();
  } else if (const Cuobjdump tool(path, selection.reads_code); format == Format::kCubin) {
    tool.read(path, selection.reads_code ? everything() : Words{"-elf", "-res-usage"}, filter);
  } else {
    for_each_piece(path, [&](const fs::path& piece) {
      if (selection.reads_code) {
        read_selected_cubins(tool, piece, selection, filter, note);
      } else {
        tool.read(piece, {"-res-usage"}, filter);
      }
    });
    // Its PTX may be all that the file has, which the error below should say.
    if (!selection.arch.starts_with("sm_") || architectures.empty()) {
      for_each_piece(path, [&](const fs::path& piece) { tool.read(piece, {"-ptx"}, filter); });
    }
  }

  if (architectures.empty()) throw InputError(path.string() + " holds no CUDA kernels");
  if (!found) {
    throw InputError(fmt::format(
        "{} has no kernel{}{}; it has code for {}", path.string(),
        selection.name.empty() ? "" : fmt::format(" with \"{}\" in its name", selection.name),
        selection.arch.empty() ? "" : " for " + selection.arch,
        printable(join({architectures.begin(), architectures.end()}, ", "))));
  }
}

Kernel read_one_kernel(const fs::path& path, Selection selection) {
  // Candidates by how well they fit; the first group holds the best.
  std::map<std::pair<bool, bool>, std::set<std::pair<std::string, std::string>>> candidates;
  selection.reads_code = false;
  read_kernels(path, selection, [&](const Kernel& kernel) {
    const bool whole = kernel.symbol == selection.name || kernel.name() == selection.name;
    candidates[{!whole, kernel.is_ptx()}].emplace(kernel.symbol, kernel.arch);
  });
  const auto& best = candidates.begin()->second;
  if (best.size() > 1) {
    constexpr size_t kMostShown = 8;
    Table rows;
    for (const auto& [symbol, arch] : best) {
      if (rows.size() < kMostShown) rows.push_back({arch, Kernel{.symbol = symbol}.name()});
    }
    std::string list = aligned(rows, "  ");
    list.pop_back();
    throw InputError(fmt::format("{} kernels of {} fit; choose one with --kernel and --arch:\n{}",
                                 best.size(), path.string(), list));
  }
  Kernel chosen;
  read_kernels(path, {.name = best.begin()->first, .arch = best.begin()->second, .exact = true},
               [&](const Kernel& kernel) { chosen = kernel; });
  return chosen;
}

}  // namespace hastu::lab
