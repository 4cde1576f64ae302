// hastu::Engine, for python/hastu/_engine.py. Only a build with the command has it.
#include "hastu/engine.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.h"

namespace hastu::python {

namespace nb = nanobind;

void bind_engine(nb::module_& module) {
  using Ids = std::vector<std::string>;
  using Text = std::string;
  using Bytes = std::optional<size_t>;
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;  // so that threads share a batch

  nb::class_<History>(module, "History")
      .def(nb::init<Ids, std::vector<int64_t>, Ids, std::map<Text, Text>>());
  nb::class_<Item>(module, "Item").def(nb::init<Text, std::map<Text, Cell>>());
  nb::class_<Request>(module, "Request")
      .def(nb::init<>())
      .def_rw("user", &Request::user)
      .def_rw("history", &Request::history)
      .def_rw("query_time", &Request::query_time)
      .def_rw("top", &Request::top)
      .def_rw("exclude", &Request::exclude)
      .def_rw("include_seen", &Request::include_seen)
      .def_rw("candidates", &Request::candidates)
      .def_rw("item", &Request::item)
      .def_rw("only", &Request::only)
      .def_rw("where", &Request::where)
      .def_rw("cap", &Request::cap)
      .def_rw("or_popular", &Request::or_popular)
      .def_rw("show", &Request::show);
  nb::class_<Answer>(module, "Answer")
      .def_ro("items", &Answer::items)
      .def_ro("scores", &Answer::scores)
      .def_ro("outputs", &Answer::outputs)
      .def_ro("unknown_items", &Answer::unknown_items)
      .def_ro("unknown_features", &Answer::unknown_features)
      .def_ro("columns", &Answer::columns)
      .def_ro("popular", &Answer::popular);
  nb::class_<EngineOptions>(module, "EngineOptions")
      .def(nb::init<Text, Text, Bytes, Bytes, int, size_t, int, int, int, int>(), nb::arg("device"),
           nb::arg("state_folder"), nb::arg("cache_bytes").none(),
           nb::arg("host_cache_bytes").none(), nb::arg("page_size"), nb::arg("event_bytes"),
           nb::arg("max_batch"), nb::arg("max_wait_microseconds"), nb::arg("max_queue"),
           nb::arg("reload_milliseconds"))
      .def_rw("items_file", &EngineOptions::items_file)
      .def_rw("recent_users", &EngineOptions::recent_users)
      .def_rw("index", &EngineOptions::index)
      .def_rw("breadth", &EngineOptions::breadth);
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<const Text&, const EngineOptions&>(), Unlocked())
      .def("recommend", &Engine::recommend, Unlocked())
      .def("rank", &Engine::rank, Unlocked())
      .def("similar", &Engine::similar, Unlocked())
      .def("add_events", &Engine::add_events, Unlocked())
      .def("add_items", &Engine::add_items, Unlocked())
      .def("withdraw", &Engine::withdraw, Unlocked())
      .def("restore", &Engine::restore, Unlocked())
      .def("erase_user", &Engine::erase_user, Unlocked())
      .def("reload", &Engine::reload, Unlocked());
}

}  // namespace hastu::python
