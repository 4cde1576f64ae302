// A model's streamed arrays, collected in host vectors that tests can read and change.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/parameters.h"

namespace hastu::test {

struct NamedArray {
  Shape shape;
  std::vector<float> values;

  bool operator==(const NamedArray&) const = default;
};
using NamedArrays = std::map<std::string, NamedArray>;

inline NamedArrays collected(const model::Arrays& arrays) {
  NamedArrays result;
  for (const auto& [name, array] : arrays) result[name] = {array.shape, array.collect()};
  return result;
}

inline model::Arrays streamed(const NamedArrays& arrays) {
  model::Arrays result;
  for (const auto& [name, array] : arrays) {
    result[name] = model::Array::of(array.shape, array.values);
  }
  return result;
}

}  // namespace hastu::test
