// hastu attend: runs attention on one saved case.
#include <filesystem>
#include <memory>

#include "attention/saved_case.h"
#include "cli/commands.h"
#include "cli/device_options.h"

namespace hastu::cli {
namespace {

struct AttendOptions {
  DeviceOptions device;
  TypeOption dtype;
  std::string saved_case;
  std::string out;
};

void run_attend(const AttendOptions& options) {
  const Device device = options.device.open();
  const DType dtype = options.dtype.on(device);
  const SafetensorsFile file(options.saved_case);
  if (std::error_code absent; std::filesystem::equivalent(file.path(), options.out, absent)) {
    throw InputError("--out " + options.out + " would overwrite the case itself");
  }
  Arena host(Device::cpu());
  write_safetensors(
      options.out, attention::run_saved_case(device, dtype, file, host),
      {{"version", "1"}, {"device", device.description()}, {"dtype", std::string(name_of(dtype))}});
}

}  // namespace

void add_attend(CLI::App& app) {
  const auto options = std::make_shared<AttendOptions>();
  CLI::App& command =
      *app.add_subcommand("attend", "Run attention, forward and backward, on one saved case");
  command.footer("Example:\n  hastu attend case.safetensors --out result.safetensors");
  command
      .add_option("CASE", options->saved_case, "A safetensors file with q, k, v and the offsets")
      ->required();
  command.add_option("--out", options->out, "Where to write out and the gradients, as safetensors")
      ->type_name("FILE")
      ->required();
  options->device.add_to(command);
  options->dtype.add_to(command);
  command.callback([options] { run_attend(*options); });
}

}  // namespace hastu::cli
