// hastu._native. It is not linked against PyTorch, and reads tensors through their Python methods.
#include "core/build_switches.h"
#include "core/error.h"
#include "python/bindings.h"

NB_MODULE(_native, module) {
  using namespace hastu;
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }  // any other Error becomes a RuntimeError
  });

  module.attr("version") = HASTU_VERSION;
  module.attr("with_cuda") = kWithCuda;
  python::bind_call(module);
  python::bind_attention(module);
  python::bind_layer(module);
  python::bind_embedding(module);
#ifdef HASTU_WITH_ENGINE
  python::bind_engine(module);
#endif
}
