// The FP8 forward pass against the oracle.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <set>

#include "attention/against_oracle.h"
#include "attention/gpu/transposed_values.h"
#include "attention/oracle.h"
#include "core/e4m3.h"
#include "core/error.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Rounding to e4m3 errs by at most 1/16 of a number, and by 0.026 of it in the root mean square.
// The kernel rounds only the activations.
constexpr double kAllowedError = 0.035;
constexpr double kAllowedRowError = 0.125;

enum class Scaling { kPerTensor, kPerHead, kPerSequenceAndHead };

// Quantises a batch and puts it on a device. batch() has the values that the codes stand for.
class Fp8Call {
 public:
  Fp8Call(const Device& device, const BatchSpec& spec, Scaling scaling = Scaling::kPerHead)
      : arena_(device), batch_(spec), unquantised_(device, batch_), problem(unquantised_.problem) {
    const Shape shape{scaling == Scaling::kPerSequenceAndHead ? batch_.sequences() : 1,
                      scaling == Scaling::kPerTensor ? 1 : batch_.heads};
    problem.q = quantise(batch_.q, batch_.query_offsets, shape, 0, problem.scales.q);
    problem.k = quantise(batch_.k, batch_.key_offsets, shape, 1, problem.scales.k);
    problem.v = quantise(batch_.v, batch_.key_offsets, shape, 2, problem.scales.v);
  }

  const Batch& batch() const { return batch_; }

  std::vector<float> run() {
    const Device& device = arena_.device();
    const auto buffer = [&](DType dtype, const Shape& shape) {
      GuardedBuffer made(arena_, dtype, shape);
      made.upload();
      return made;
    };
    const auto scratch_bytes = attention::forward_scratch_bytes(device, problem);
    const GuardedBuffer scratch = buffer(DType::kU8, {static_cast<int64_t>(scratch_bytes)});
    const GuardedBuffer out = buffer(unquantised_.out.dtype(), problem.q.shape());
    attention::plan(device, problem, attention::Direction::kForward, unquantised_.schedule);
    attention::forward(device, problem, unquantised_.schedule, out.tensor(), scratch.tensor());
    scratch.expect_guards_intact();
    return out.read({out.tensor()})[0];
  }

 private:
  // Scales differ from one another. Heads are padded with NaN to a stride that divides by 16.
  Tensor quantise(std::vector<float>& values, const std::vector<int32_t>& offsets,
                  const Shape& shape, int salt, Tensor& scale_tensor) {
    std::vector<float> scales(shape[0] * shape[1]);
    for (size_t index = 0; index < scales.size(); ++index) {
      scales[index] = (1 + 0.3F * static_cast<float>((index + salt) % 5)) / 80;
    }
    scale_tensor = arena_.zeros(DType::kF32, shape);
    upload(arena_.device(), scales, scale_tensor);

    std::vector<float> codes = values;
    const int64_t width = batch_.row_width();
    for (int sequence = 0; sequence < batch_.sequences(); ++sequence) {
      for (int64_t at = offsets[sequence] * width; at < offsets[sequence + 1] * width; ++at) {
        const float scale =
            scales[sequence % shape[0] * shape[1] + at % width / batch_.head_dim % shape[1]];
        codes[at] = static_cast<float>(E4m3(values[at] / scale));
        values[at] = codes[at] * scale;
      }
    }
    GuardedBuffer buffer(
        arena_, DType::kE4M3,
        {std::ssize(values) / width, batch_.heads, round_up(batch_.head_dim + 1, 16)});
    const Tensor view = buffer.tensor().slice(2, 0, batch_.head_dim);
    buffer.set(view, codes);
    buffer.upload();
    return view;
  }

  Arena arena_;
  Batch batch_;
  PlacedBatch unquantised_;  // for its lists and schedule

 public:
  attention::Problem problem;
};

double norm(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum);
}

std::vector<float> difference(std::vector<float> a, const std::vector<float>& b) {
  for (size_t index = 0; index < a.size(); ++index) a[index] -= b[index];
  return a;
}

class Fp8 : public OnDevice {
 protected:
  void check(const BatchSpec& spec, Scaling scaling = Scaling::kPerHead) {
    SCOPED_TRACE(describe(spec));
    Fp8Call call(device(), spec, scaling);
    const std::vector<float> exact = oracle(call.batch(), Precision::kFp64).out;
    const std::vector<float> found = call.run();
    const std::vector<float> errors = difference(found, exact);
    ASSERT_LE(norm(errors), kAllowedError * norm(exact));

    const size_t width = call.batch().row_width();
    const size_t used = call.batch().query_offsets.back() * width;
    const double usual = norm(exact) / std::sqrt(call.batch().query_offsets.back());
    for (size_t at = 0; at < used; at += width) {
      ASSERT_LE(norm({&errors[at], width}),
                kAllowedRowError * std::max(norm({&exact[at], width}), usual))
          << "row " << at / width;
    }
    EXPECT_EQ(norm(std::span(found).subspan(used)), 0) << "in the spare rows";
  }
};
INSTANTIATE_TEST_SUITE_P(, Fp8, ::testing::Values("sm90"), path_name);

TEST_P(Fp8, EveryWidthAroundTileEdges) {
  for (const int head_dim : {16, 32, 64, 72, 128, 208, 256}) {
    for (const bool fp16 : {false, true}) {
      check({.key_lengths = kEdges, .head_dim = head_dim, .spare_rows = 70, .fp16 = fp16});
    }
  }
}

TEST_P(Fp8, EachKindOfScale) {
  for (const Scaling scaling :
       {Scaling::kPerTensor, Scaling::kPerHead, Scaling::kPerSequenceAndHead}) {
    check({.key_lengths = kFewEdges, .heads = 3}, scaling);
  }
}

TEST_P(Fp8, EveryMask) {
  for (const int head_dim : {64, 128, 256}) {
    const std::vector<int> lengths{700, 0, 130, 300};
    check({.key_lengths = lengths, .head_dim = head_dim, .window_right = -1});
    check({.key_lengths = lengths, .head_dim = head_dim, .window_left = 140, .window_right = 3});
    check({.key_lengths = lengths, .query_lengths = {70, 0, 0, 299}, .head_dim = head_dim});
    check({.key_lengths = lengths,
           .head_dim = head_dim,
           .contexts = {3, 0, 1, 70},
           .targets = {400, 0, 9, 1},
           .target_group_size = 3});
  }
}

TEST_P(Fp8, ActivationsFarOutsideTheTypesRange) {
  for (const float alpha : {1e-6F, 300.0F, -0.2F})
    check({.key_lengths = kFewEdges, .alpha = alpha});
}

TEST_P(Fp8, ManyWorkTiles) {
  check({.key_lengths = random_lengths(300, 0, 260), .heads = 3, .head_dim = 128});
}

// Three quantised inputs and the activations each add about 0.026, SiLU a little more.
TEST_P(Fp8, ErrorWithQuantisationOnManyKeys) {
  const BatchSpec spec{.key_lengths = {4096}, .heads = 1, .head_dim = 128};
  const std::vector<float> exact = oracle(Batch(spec), Precision::kFp64).out;
  const double error = norm(difference(Fp8Call(device(), spec).run(), exact)) / norm(exact);
  RecordProperty("relative_error", std::to_string(error));
  EXPECT_LE(error, 0.07);
}

TEST_P(Fp8, WrongOffsetsWriteNothingOutside) {
  for (const auto& wrong : {std::vector<int32_t>{0, 395, 0, 395, 0},
                            {390, 3, 390, 3, 390},
                            {INT32_MIN, INT32_MAX, -70, 1000, 0}}) {
    Fp8Call call(device(), {.key_lengths = {65, 200, 0, 130}}, Scaling::kPerSequenceAndHead);
    upload(device(), wrong, call.problem.key_offsets);
    call.run();
    upload(device(), wrong, call.problem.query_offsets);
    call.run();
  }
}

TEST(Fp8Arguments, AreRefusedByName) {
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  Fp8Call call(Device::cpu(), {.key_lengths = {5, 3}, .heads = 3});
  EXPECT_THAT([&] { call.run(); }, refusal("needs the sm90 kernels, but the device is CPU"));
  call.problem.scales.k = call.problem.scales.k.slice(1, 0, 2);
  EXPECT_THAT([&] { call.run(); }, refusal("scales.k must have shape [2 or 1, 3 or 1]"));

  Fp8Call biased(Device::cpu(), {.key_lengths = {5, 3}, .position_reach = 4});
  EXPECT_THAT([&] { biased.run(); }, refusal("cannot be combined with a bias"));

  PlacedBatch plain(Device::cpu(), Batch({.key_lengths = {5, 3}, .heads = 3}));
  plain.problem.scales.v = call.problem.scales.v;
  EXPECT_THAT([&] { plain.run(); }, refusal("scales.v is given, but q is F32"));
}

TEST(TransposedValues, GivesEachKeyOfATileItsOwnByte) {
  using Values = attention::gpu::TransposedValues;
  std::set<int> bytes;
  for (int column = 0; column < 16; ++column) {
    for (int key = 0; key < Values::kTileKeys; ++key) {
      bytes.insert(Values::chunk_offset(column, key / Values::kChunkKeys) +
                   Values::key_in_chunk(key % Values::kChunkKeys));
    }
  }
  EXPECT_EQ(bytes.size(), 16 * Values::kTileKeys);
  EXPECT_EQ(*bytes.rbegin(), 16 * Values::kTileKeys - 1);
}

TEST(E4m3, RoundsToNearestEvenAndSaturates) {
  const auto rounded = [](float value) { return static_cast<float>(E4m3(value)); };
  EXPECT_EQ(std::bit_cast<uint8_t>(E4m3(1)), 0x38);
  EXPECT_EQ(rounded(17), 16);
  EXPECT_EQ(rounded(19), 20);
  EXPECT_EQ(rounded(-1e9), -448);
  EXPECT_EQ(rounded(0.0015F), 0x1p-9F);
  EXPECT_TRUE(std::isnan(rounded(NAN)));
  for (int code = 0; code < 0x7f; ++code) {
    const auto value = static_cast<float>(std::bit_cast<E4m3>(static_cast<uint8_t>(code)));
    EXPECT_EQ(std::bit_cast<uint8_t>(E4m3(value)), code);
  }
}

}  // namespace
}  // namespace hastu::test
