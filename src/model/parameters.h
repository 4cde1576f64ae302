// A model's dense parameters, end to end in three flat buffers with one layout: fp32 master
// values, their fp32 gradients, and the working copy that matrix products read. An optimiser is
// then one loop over all of them.
//
// Storage is padded with zeros, which get zero gradients and so stay zero. Values enter and leave
// without the padding, so files do not depend on it.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/memory.h"
#include "core/portable.h"
#include "core/random.h"
#include "core/tensor.h"
#include "layer/padding.h"

namespace hastu::model {

using layer::padded;

struct Initializer {
  enum class Kind {
    kConstant,         // `scale` itself
    kUniform,          // between -scale and scale
    kNormal,           // with deviation `scale`
    kTruncatedNormal,  // the same, drawn again past two deviations
  };
  Kind kind = Kind::kConstant;
  float scale = 0;
};

inline Initializer xavier(int inputs, int outputs) {
  return {Initializer::Kind::kUniform, std::sqrt(6.0F / static_cast<float>(inputs + outputs))};
}

struct ParameterSpec {
  std::string name;
  Shape shape;
  Shape stored_shape;  // of the same rank, and no smaller in any dimension; empty if unpadded
  Initializer initializer;

  // Of a parameter that belongs to the heads, which are dimension `heads_at`, not the last. When
  // they are split among ranks, `shape` has them all and `stored_shape` this rank's.
  std::optional<int> heads_at;
  int first_head = 0;
};

// Dense views of the stored shape, aligned to 256 bytes. All are absent for an absent parameter.
struct Parameter {
  Tensor master;    // F32
  Tensor working;   // BF16 or F16; on the CPU, `master` itself
  Tensor gradient;  // F32. Backward passes add to it, and the optimiser clears it.
};

// Unpadded values in host memory, last dimension fastest.
struct HostArray {
  Shape shape;
  std::vector<float> values;
};
using NamedArrays = std::map<std::string, HostArray>;

// The key from which the parameter or table of this name draws its initial values.
inline RandomKey key_for_name(RandomKey key, const std::string& name) {
  for (const unsigned char letter : name) key = key.child(letter);
  return key;
}

// For inference there are no gradients.
enum class Use { kTraining, kInference };

class Parameters {
 public:
  // Everything starts at zero.
  Parameters(Arena& arena, std::vector<ParameterSpec> specs, Use use = Use::kTraining,
             DType gpu_type = DType::kBF16);

  const std::vector<ParameterSpec>& specs() const { return specs_; }
  int64_t count() const;  // of values, without padding

  const Parameter& flat() const { return flat_; }      // all of them, as vectors
  Tensor gradients(size_t first, size_t count) const;  // of a run of specs(), as one vector
  Parameter find(const std::string& name) const;       // absent if there is none
  Parameter at(const std::string& name) const;         // throws if there is none

  // The functions below wait for the device.

  // A value depends on the key, its parameter's name and its unpadded index alone.
  void initialize(RandomKey key) const;

  // `buffer` is any F32 vector with the layout of flat(): the master values, the gradients, an
  // optimiser's moments. Importing needs every parameter, in its shape, and no other. Importing
  // the master values sets the working copy too. Other ranks' heads are exported as zeros, and are
  // not imported.
  NamedArrays export_arrays(const Tensor& buffer) const;
  void import_arrays(const NamedArrays& arrays, const Tensor& buffer) const;

 private:
  void check_layout(const Tensor& buffer) const;
  void store(std::span<const float> host, const Tensor& buffer) const;

  Device device_;
  std::vector<ParameterSpec> specs_;
  std::vector<int64_t> offsets_;  // one for each parameter, then the total
  Parameter flat_;
};

}  // namespace hastu::model
