// A model's dense parameters, end to end in three flat buffers with one layout: fp32 master
// values, their fp32 gradients, and the working copy that matrix products read. An optimiser is
// then one loop over all of them.
//
// Storage is padded with zeros, which get zero gradients and so stay zero. Values enter and leave
// without the padding, so files do not depend on it.
#pragma once

#include <cmath>
#include <functional>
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

  bool grows = false;  // it has a row for each ID of a vocabulary

  // Of a table that is divided among ranks: the rows that this one stores.
  struct Rows {
    int64_t first, count;
    bool holds(int64_t row) const { return row >= first && row - first < count; }
  };
  std::optional<Rows> shard;
};

// Dense views of the stored shape, aligned to 256 bytes. All are absent for an absent parameter.
struct Parameter {
  Tensor master;    // F32
  Tensor working;   // BF16 or F16; on the CPU, `master` itself
  Tensor gradient;  // F32. Backward passes add to it, and the optimiser clears it.
};

// F32 values on their way between a file and a device, without padding, the last dimension fastest.
// stream() passes all of them to a sink, a piece at a time, so that no copy of a large table has to
// fit in host memory. A piece is whole rows, and lasts for the call.
struct Array {
  using Sink = std::function<void(std::span<const float>)>;

  Shape shape;
  std::function<void(const Sink&)> stream;

  static Array of(Shape shape, std::vector<float> values);
  std::vector<float> collect() const;
};
using Arrays = std::map<std::string, Array>;

// Calls visit(first, count) for the values of each piece that an array of this shape is cut into.
void for_each_piece(const Shape& shape, const std::function<void(int64_t, int64_t)>& visit);

// Whether a table may come with fewer rows than it has now, or none. The others then stay as they
// are.
enum class Growth { kRefused, kAllowed };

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
  int64_t offset_of(size_t index) const { return offsets_[index]; }  // in flat()
  Parameter find(const std::string& name) const;                     // absent if there is none
  Parameter at(const std::string& name) const;                       // throws if there is none

  // A value depends on the key, its parameter's name and its unpadded index alone.
  void initialize(RandomKey key) const;

  // `buffer` is any F32 vector with the layout of flat(): the master values, the gradients, an
  // optimiser's moments. It is read only when an array is streamed, on the stream of `device`.
  // Other ranks' heads and rows are exported as zeros.
  Arrays export_arrays(const Device& device, const Tensor& buffer) const;

  // Needs every parameter, in its shape, and no other. Importing the master values sets the working
  // copy too. It waits for the device.
  void import_arrays(const Arrays& arrays, const Tensor& buffer,
                     Growth growth = Growth::kRefused) const;

  bool all_finite(const Tensor& buffer) const;  // waits for the device

 private:
  void check_layout(const Tensor& buffer) const;
  Tensor part_of(const Tensor& buffer, size_t index) const;

  Device device_;
  std::vector<ParameterSpec> specs_;
  std::vector<int64_t> offsets_;  // one for each parameter, then the total
  Parameter flat_;
  Tensor flag_;
};

}  // namespace hastu::model
