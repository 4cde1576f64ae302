// The same memory, with rows and columns exchanged.
#pragma once

#include <cute/tensor.hpp>

namespace hastu {

template <class Layout, int kRows, int kColumns>
using Transposed = decltype(cute::composition(
    Layout{}, cute::Layout<cute::Shape<cute::Int<kColumns>, cute::Int<kRows>>,
                           cute::Stride<cute::Int<kRows>, cute::_1>>{}));

}  // namespace hastu
