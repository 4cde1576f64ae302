#include "hastu/attention.h"
#include "core/build_switches.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "attention/attention.h"
#include "attention/saved_case.h"
#include "core/memory.h"
#include "core/safetensors.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class Kind = InputView>
Kind view_of(const Tensor& tensor) {
  if (!tensor.present()) return {};
  const ElementType type = tensor.dtype() == DType::kI32   ? ElementType::kInt32
                           : tensor.dtype() == DType::kF32 ? ElementType::kFloat32
                                                           : ElementType::kBFloat16;
  Kind view{tensor.data(), type, tensor.shape()};
  for (int dim = 0; dim < tensor.rank(); ++dim) view.strides.push_back(tensor.stride(dim));
  return view;
}

class PublicAttention : public OnDevice {
 protected:
  static constexpr int kRows = 100, kHeads = 2, kWidth = 32;

  void SetUp() override {
    OnDevice::SetUp();
    arena_.emplace(device());
    if (device().is_cuda()) queue_ = {true, device().stream(), GetParam().c_str()};
  }

  Tensor floats(const Shape& shape, const std::vector<float>& values) {
    const Tensor tensor = arena_->zeros(device().activation_type(), shape);
    upload_floats(device(), values, tensor);
    return tensor;
  }

  Tensor poisoned(const Shape& shape) {
    const Tensor tensor = arena_->zeros(device().activation_type(), shape);
    device().fill_bytes(tensor.data(), 0xff, tensor.bytes());
    return tensor;
  }

  Tensor integers(const std::vector<int32_t>& values) {
    const Tensor tensor = arena_->zeros(DType::kI32, {static_cast<int64_t>(values.size())});
    upload(device(), values, tensor);
    return tensor;
  }

  Workspace workspace(size_t bytes) {
    const Tensor block = arena_->zeros(DType::kU8, {static_cast<int64_t>(bytes)});
    device().fill_bytes(block.data(), 0xff, bytes);
    return {block.data(), bytes};
  }

  // Two sequences, with q, k and v in one buffer, whose every score is 2 and every value 1.
  AttentionProblem uniform_problem(const Tensor& offsets) {
    const Tensor qkv =
        floats({kRows, 3, kHeads, kWidth}, std::vector<float>(kRows * 3 * kHeads * kWidth, 1));
    return {.q = view_of(qkv.select(1, 0)),
            .k = view_of(qkv.select(1, 1)),
            .v = view_of(qkv.select(1, 2)),
            .query_offsets = view_of(offsets),
            .key_offsets = view_of(offsets),
            .max_query_length = kRows,
            .max_key_length = kRows,
            .alpha = 2.0f / kWidth,
            .divisor = 4};
  }

  // Such a problem's row is silu(2) / 4 times the number of pairs that it is in.
  void expect_pairs(const Tensor& rows, const std::function<int(int)>& pairs) {
    const std::vector<float> values = download_floats(device(), rows);
    for (size_t index = 0; index < values.size(); ++index) {
      const int row = static_cast<int>(index / (kHeads * kWidth));
      const double expected = 2 / (1 + std::exp(-2.0)) / 4 * pairs(row);
      // A GPU rounds to bf16 twice.
      ASSERT_NEAR(values[index], expected, expected * (device().is_cuda() ? 0x1p-7 : 1e-5)) << row;
    }
  }

  Queue queue_ = Queue::cpu();
  std::optional<Arena> arena_;
};

TEST_P(PublicAttention, ACapturedCallReadsNewOffsets) {
  const Tensor offsets = integers({0, 30, kRows});
  const AttentionProblem problem = uniform_problem(offsets);
  const Shape& shape = problem.q.shape;
  const Tensor out = poisoned(shape), dv = poisoned(shape);
  const AttentionGradients gradients{.dout = problem.v,
                                     .dq = view_of<OutputView>(poisoned(shape)),
                                     .dk = view_of<OutputView>(poisoned(shape)),
                                     .dv = view_of<OutputView>(dv)};
  const Workspace shared =
      workspace(std::max(attention_forward_workspace_bytes(queue_, problem),
                         attention_backward_workspace_bytes(queue_, problem, gradients)));

  const auto replay = device().capture([&] {
    attention_forward(queue_, problem, view_of<OutputView>(out), shared);
    attention_backward(queue_, problem, gradients, shared);
  });
  for (const int split : {30, 81}) {
    upload(device(), std::vector<int32_t>{0, split, kRows}, offsets);
    replay();
    expect_pairs(out, [&](int row) { return row + 1 - (row < split ? 0 : split); });
    expect_pairs(dv, [&](int row) { return (row < split ? split : kRows) - row; });
  }
}

TEST_P(PublicAttention, TakesUsedRowsFewerKeyHeadsAndASemiLocalMask) {
  AttentionProblem problem = uniform_problem(integers({0, 30, kRows}));
  const Tensor out = poisoned(problem.q.shape);
  problem.k.shape[1] = problem.v.shape[1] = 1;
  problem.used_queries = problem.used_keys = view_of(integers({20, 70}));
  problem.window_left = 4;
  problem.global_keys = 3;
  problem.global_queries = 2;
  attention_forward(queue_, problem, view_of<OutputView>(out),
                    workspace(attention_forward_workspace_bytes(queue_, problem)));
  expect_pairs(out, [](int row) {
    if (row >= 20 && row < 30) return 0;
    const int earlier = row < 30 ? row + 1 : row - 29;
    return earlier > (row < 30 ? 18 : 68) ? earlier : std::min(earlier, 8);
  });
}

// The saved cases' own runner is held to their expected values, so this needs only to equal it.
TEST_P(PublicAttention, EveryFieldReachesTheKernels) {
  const auto folder = test_data("vectors");
  if (!folder) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    if (!entry.path().filename().string().starts_with("attn_")) continue;
    SCOPED_TRACE(entry.path().string());
    ++cases;
    const SafetensorsFile file(entry.path());
    Arena host(Device::cpu());
    const NamedTensors expected =
        attention::run_saved_case(device(), device().activation_type(), file, host);

    const auto input = [&](const std::string& name) {
      const Tensor saved = file.optional_tensor(name);
      if (!saved.present()) return Tensor();
      if (saved.dtype() != DType::kI32) return floats(saved.shape(), read_floats(saved));
      const int32_t* values = saved.data<int32_t>();
      return integers({values, values + saved.elements()}).reshape(saved.shape());
    };
    const auto integer = [&](const char* key) { return std::stoi(file.metadata().at(key)); };
    const Tensor func = input("func");
    const int scaling = integer("scaling_seqlen");
    const AttentionProblem problem{
        .q = view_of(input("q")),
        .k = view_of(input("k")),
        .v = view_of(input("v")),
        .query_offsets = view_of(input("cu_seqlens_q")),
        .key_offsets = view_of(input("cu_seqlens_k")),
        .max_query_length = integer("max_seqlen_q"),
        .max_key_length = integer("max_seqlen_k"),
        .alpha = std::stof(file.metadata().at("alpha")),
        .divisor = static_cast<float>(scaling == -1 ? integer("max_seqlen_q") : scaling),
        .window_left = integer("window_size_left"),
        .window_right = integer("window_size_right"),
        .contexts = view_of(input("num_contexts")),
        .targets = view_of(input("num_targets")),
        .target_group_size = integer("target_group_size"),
        .key_intervals = view_of(func.present() ? func.select(0, 0) : func),
        .dense_bias = view_of(input("rab")),
        .cache = {view_of(input("kv_cache")), view_of(input("page_offsets")),
                  view_of(input("page_ids"))},
        .scratch_limit = attention::kUsualScratchLimit};

    NamedTensors results;
    const auto output = [&](const std::string& name) {
      if (!expected.contains(name)) return OutputView();
      return view_of<OutputView>(results[name] = poisoned(expected.at(name).shape()));
    };
    attention_forward(queue_, problem, output("out"),
                      workspace(attention_forward_workspace_bytes(queue_, problem)));
    if (expected.contains("dq")) {
      const AttentionGradients gradients{view_of(input("dout")), output("dq"), output("dk"),
                                         output("dv"), output("drab")};
      attention_backward(queue_, problem, gradients,
                         workspace(attention_backward_workspace_bytes(queue_, problem, gradients)));
    }
    for (const auto& [name, tensor] : expected) {
      EXPECT_EQ(max_difference(download_floats(device(), results.at(name)), read_floats(tensor)), 0)
          << name;
    }
  }
  EXPECT_GT(cases, 0);
}

TEST_P(PublicAttention, NamesAWrongArgument) {
  const AttentionProblem good = uniform_problem(integers({0, 30, kRows}));
  const auto out = view_of<OutputView>(poisoned(good.q.shape));
  const Workspace enough = workspace(attention_forward_workspace_bytes(queue_, good));
  const auto expect_refused = [&](const char* words, const auto& spoil) {
    AttentionProblem problem = good;
    Workspace space = enough;
    spoil(problem, space);
    EXPECT_THAT([&] { attention_forward(queue_, problem, out, space); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
  };
  expect_refused("k is missing", [](auto& problem, auto&) { problem.k = {}; });
  expect_refused("v: its data is null", [](auto& problem, auto&) { problem.v.data = nullptr; });
  expect_refused("q: shape", [](auto& problem, auto&) { problem.q.strides.pop_back(); });
  expect_refused("q: shape", [](auto& problem, auto&) { problem.q.shape[0] = -1; });
  expect_refused("key_offsets: ", [](auto& problem, auto&) { problem.key_offsets.shape = {}; });
  expect_refused("divisor", [](auto& problem, auto&) { problem.divisor = 0; });
  if (!device().is_cuda()) return;
  expect_refused("workspace must have", [](auto&, auto& space) { --space.bytes; });
  expect_refused("workspace must have", [](auto&, auto& space) { space.data = nullptr; });
}

INSTANTIATE_TEST_SUITE_P(, PublicAttention, kEachKernel, path_name);

TEST(PublicQueue, SaysThatABuildHasNoCuda) {
  if (kWithCuda) GTEST_SKIP() << "this build has CUDA";
  EXPECT_THAT([] { attention_forward_workspace_bytes(Queue::cuda(nullptr), {}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("no CUDA support")));
}

}  // namespace
}  // namespace hastu::test
