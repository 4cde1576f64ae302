// A dynamic table, for hastu.DynamicEmbedding. Calls keep the GIL, which is the table's lock.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "embedding/dumps.h"
#include "python/bindings.h"
#include "python/call.h"
#include "python/fields.h"

namespace hastu::python {
namespace {

namespace nb = nanobind;
using namespace embedding;

// `settings` is a hastu._embedding.Settings.
TableConfig config_of(const Call& call, nb::handle settings) {
  const Fields fields(call, settings);
  const auto text = [&](const char* name) {
    return std::string(nb::str(settings.attr(name)).c_str());
  };
  const auto optional_count = [&](const char* name) {
    return settings.attr(name).is_none() ? std::nullopt : std::optional(fields.long_integer(name));
  };
  return {.width = fields.integer("width"),
          .capacity = fields.long_integer("capacity"),
          .eviction = eviction_named(text("eviction")),
          .admission_threshold = fields.integer("admission_threshold"),
          .counter_capacity = optional_count("counter_capacity"),
          .initial_bound = fields.real("initial_bound"),
          .seed = static_cast<uint64_t>(fields.long_integer("seed")),
          .optimizer = optimizer_named(text("optimizer")),
          .beta1 = fields.real("beta1"),
          .beta2 = fields.real("beta2"),
          .epsilon = fields.real("epsilon"),
          .gpu_bytes = optional_count("gpu_bytes")};
}

// What a backward pass needs of its look-up.
struct Lookup {
  nb::object memory;
  Found found;
};

class BoundTable {
 public:
  // The table is where `anchor`, a tensor, is.
  BoundTable(nb::handle anchor, nb::handle settings)
      : anchor_(nb::borrow(anchor)), table_(make(anchor, settings)) {}

  // Runs work(call, table) with the table on PyTorch's current stream.
  template <class Work>
  auto with(Work work) {
    Call call("the table", anchor_);
    table_.use_stream_of(call.device());
    return work(call, table_);
  }

 private:
  static Table make(nb::handle anchor, nb::handle settings) {
    const Call call("the table", anchor);
    return {call.device(), config_of(call, settings)};
  }

  nb::object anchor_;
  Table table_;
};

Lookup look_up(BoundTable& bound, nb::handle ids, bool training, nb::handle out) {
  return bound.with([&](Call& call, Table& table) {
    const Tensor keys = call.view("ids", ids);
    const Tensor rows = call.view("out", out);
    const Tensor memory = call.workspace(Found::bytes(call.device(), table.config(), keys.size(0)));
    Lookup lookup{call.last_workspace(),
                  Found(call.device(), memory.data(), table.config(), keys.size(0))};
    table.find({keys}, training ? Access::kTraining : Access::kEvaluation, lookup.found);
    table.read(lookup.found, rows);
    return lookup;
  });
}

// `control` is the bytes of an UpdateControl.
void update(BoundTable& bound, const Lookup& lookup, nb::handle gradients, nb::handle control) {
  bound.with([&](const Call& call, Table& table) {
    table.update(lookup.found, call.view("gradients", gradients),
                 call.view("control", control).data<ops::UpdateControl>());
  });
}

void prefetch(BoundTable& bound, nb::handle ids) {
  bound.with([&](const Call& call, Table& table) { table.prefetch({call.view("ids", ids)}); });
}

nb::tuple counts(BoundTable& bound) {
  const Counts now = bound.with([](const Call&, Table& table) { return table.counts(); });
  return nb::make_tuple(now.size, now.inserted, now.evicted, now.overflowed);
}

nb::dict as_torch(const Snapshot& snapshot) {
  NamedTensors views;
  add_tensors(snapshot, "", views);
  const nb::module_ torch = nb::module_::import_("torch");
  nb::dict state;
  for (const auto& [name, view] : views) {
    const nb::object type = torch.attr(view.dtype() == DType::kF32 ? "float32" : "int64");
    const nb::object tensor =
        torch.attr("empty")(view.shape(), nb::arg("dtype") = type, nb::arg("device") = "cpu");
    Device::cpu().copy(Call(name, tensor).view(name, tensor).data(), view.data(), view.bytes());
    state[name.c_str()] = tensor;
  }
  return state;
}

nb::dict export_state(BoundTable& bound) {
  return as_torch(bound.with([](const Call&, Table& table) { return table.export_snapshot(); }));
}

// Of contiguous tensors on the CPU.
void import_state(BoundTable& bound, const nb::dict& state) {
  NamedTensors views;
  for (const auto& [key, tensor] : state) {
    const auto name = nb::cast<std::string>(key);
    views[name] = Call(name, tensor).view(name, tensor);
  }
  bound.with([&](const Call&, Table& table) { table.import_snapshot(read_snapshot(views, "")); });
}

void dump(DumpChain& chain, BoundTable& bound, const std::filesystem::path& path,
          bool incremental) {
  bound.with([&](const Call&, Table& table) {
    incremental ? chain.write_delta(table, path) : chain.write_full(table, path);
  });
}

void load(DumpChain& chain, BoundTable& bound, const std::vector<std::filesystem::path>& paths) {
  bound.with([&](const Call&, Table& table) { chain.load(table, paths); });
}

}  // namespace

void bind_embedding(nb::module_& module) {
  const nb::class_<Lookup> lookup(module, "Lookup");
  nb::class_<BoundTable>(module, "Table")
      .def(nb::init<nb::handle, nb::handle>())
      .def("look_up", look_up)
      .def("update", update)
      .def("prefetch", prefetch)
      .def("counts", counts)
      .def("export_state", export_state)
      .def("import_state", import_state)
      .def_static("empty_state", [] { return as_torch({}); });
  nb::class_<DumpChain>(module, "DumpChain").def(nb::init<>()).def("dump", dump).def("load", load);
}

}  // namespace hastu::python
