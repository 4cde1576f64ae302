// hastu._native. It is not linked against PyTorch, and reads tensors through their Python methods.
#include "core/build_switches.h"
#include "core/error.h"
#include "core/version.h"
#include "python/bindings.h"
#include "python/spelling.h"

NB_MODULE(_native, module) {
  using namespace hastu;
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      PyErr_SetString(PyExc_ValueError, python::spelt_for_python(error.message()).c_str());
    } catch (const Error& error) {
      PyErr_SetString(PyExc_RuntimeError, python::spelt_for_python(error.message()).c_str());
    }
  });

  module.attr("version") = hastu::version();
  module.attr("with_cuda") = kWithCuda;
  python::bind_call(module);
  python::bind_attention(module);
  python::bind_layer(module);
  python::bind_embedding(module);
#ifdef HASTU_WITH_ENGINE
  python::bind_engine(module);
  python::bind_tables(module);
#endif
}
