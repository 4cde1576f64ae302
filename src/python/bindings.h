// The subjects of hastu._native, one a file.
#pragma once

#include <nanobind/nanobind.h>

namespace hastu::python {

void bind_attention(nanobind::module_& module);
void bind_call(nanobind::module_& module);
void bind_embedding(nanobind::module_& module);
void bind_engine(nanobind::module_& module);
void bind_layer(nanobind::module_& module);
void bind_tables(nanobind::module_& module);

}  // namespace hastu::python
