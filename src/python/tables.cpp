// Sends a table that has Arrow's C interface to the command (python/hastu/_logs.py).
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "data/columns/piped_table.h"
#include "python/bindings.h"

namespace hastu::python {
namespace {

struct ReaderLeft {};  // the command has stopped, and says why itself

void write_all(int pipe, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(pipe, bytes.data(), bytes.size());
    if (count < 0 && errno == EPIPE) throw ReaderLeft();
    if (count < 0 && errno != EINTR) throw Error("cannot send the table: {}", std::strerror(errno));
    if (count > 0) bytes.remove_prefix(count);
  }
}

void send_table(const nanobind::capsule& capsule, bool has_names, int pipe) {
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nanobind::python_error();
  if (stream->release == nullptr) throw InputError("the table's stream has been read already");
  ::fcntl(pipe, F_SETPIPE_SZ, 1 << 20);  // so that a batch fits, if the system allows it

  const nanobind::gil_scoped_release unlocked;
  try {
    data::write_piped_table(*stream, has_names,
                            [&](std::string_view bytes) { write_all(pipe, bytes); });
  } catch (const ReaderLeft&) {
    return;
  } catch (const InputError& error) {
    throw InputError("cannot read the table: {}", error.message());
  }
}

}  // namespace

void bind_tables(nanobind::module_& module) {
  module.def("send_table", send_table);
}

}  // namespace hastu::python
