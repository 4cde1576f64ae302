// Cases whose results were computed by NVIDIA's PyTorch reference, judged by its own rule.
#include "attention/saved_case.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class SavedCase : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!test_data("vectors")) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  }

  static SafetensorsFile open(const std::string& name) {
    return SafetensorsFile(*test_data("vectors/" + name + ".safetensors"));
  }

  void expect_matches(const std::string& name, DType dtype) {
    const SafetensorsFile file = open(name);
    const NamedTensors results = attention::run_saved_case(device(), dtype, file, host_);
    const std::string errors = dtype == DType::kF16 ? "ref_err_fp16." : "ref_err_bf16.";
    for (const std::string part : {"out", "dq", "dk", "dv", "drab"}) {
      ASSERT_EQ(results.contains(part), file.tensors().contains(part)) << part << " of " << name;
      if (!results.contains(part)) continue;
      const std::vector<float> expected = read_floats(file.tensor(part));
      const double plain_error = std::stod(file.metadata(errors + part));
      const double allowed =
          device().is_cuda() ? (part == "out" ? 2 : 5) * plain_error : 1e-5 * max_abs(expected);
      EXPECT_EQ(results.at(part).shape(), file.tensor(part).shape());
      EXPECT_LE(max_difference(read_floats(results.at(part)), expected), allowed)
          << part << " of " << name << " in " << name_of(dtype);
    }
  }

  void expect_refused(const std::string& name, const std::string& reason) {
    EXPECT_THAT(
        [&] { attention::run_saved_case(device(), device().activation_type(), open(name), host_); },
        ThrowsMessage<InputError>(AllOf(HasSubstr(name), HasSubstr(reason))));
  }

 private:
  Arena host_{Device::cpu()};
};
INSTANTIATE_TEST_SUITE_P(, SavedCase, kEachTiling, path_name);

TEST_P(SavedCase, MatchesTheReference) {
  for (const std::string name :
       {"none_d32", "causal_d32", "causal_d128", "local_d64", "local_left_d32", "context_d32",
        "target_scaled_d32", "context_target_g1_d64", "context_target_g3_d32", "deltaq_causal_d64",
        "deltaq_local_d128", "causal_d256", "func_d32", "rab_per_head_d32", "rab_broadcast_d32",
        "paged_d64"}) {
    expect_matches("attn_" + name, device().activation_type());
    if (device().is_cuda()) expect_matches("attn_" + name, DType::kF16);
  }
}

TEST_P(SavedCase, OfAnotherKindIsRefused) {
  expect_refused("layer_fused_d32", "'fused_layer'");
}

// One sequence of two tokens, with every input 1.
class WrittenCase : public ::testing::Test {
 protected:
  NamedTensors run() {
    write_safetensors(folder_ / "case.safetensors", tensors, metadata);
    return attention::run_saved_case(Device::cpu(), DType::kF32,
                                     SafetensorsFile(folder_ / "case.safetensors"), host_);
  }
  void expect_refused(const std::string& reason) {
    EXPECT_THAT([&] { run(); }, ThrowsMessage<InputError>(HasSubstr(reason)));
  }

  std::vector<float> ones{1, 1};
  std::vector<int32_t> offsets{0, 2};
  Tensor rows{ones.data(), DType::kF32, {2, 1, 1}};
  Tensor list{offsets.data(), DType::kI32, {2}};
  NamedTensors tensors{
      {"q", rows}, {"k", rows}, {"v", rows}, {"cu_seqlens_q", list}, {"cu_seqlens_k", list}};
  Metadata metadata{{"alpha", "1.0"},
                    {"max_seqlen_q", "4"},
                    {"max_seqlen_k", "4"},
                    {"window_size_left", "-1"},
                    {"window_size_right", "0"}};

 private:
  ScratchFolder folder_;
  Arena host_{Device::cpu()};
};

TEST_F(WrittenCase, WithoutDoutOnlyTheForwardPassRuns) {
  constexpr float kSiluOfOne = 0.7310586F;
  const NamedTensors results = run();
  EXPECT_EQ(results.size(), 1);
  EXPECT_LT(max_difference(read_floats(results.at("out")), {kSiluOfOne / 4, kSiluOfOne / 2}), 1e-6);
}

TEST_F(WrittenCase, APagedCaseMustAgreeWithItself) {
  std::vector<float> page(64, 1);
  std::vector<int32_t> numbers{0, 1, 2};
  const Tensor counts(numbers.data(), DType::kI32, {3});
  const NamedTensors plain = run();
  tensors["kv_cache"] = Tensor(page.data(), DType::kF32, {1, 2, 32, 1, 1});
  tensors["page_offsets"] = tensors["cu_seqlens_t"] = counts.rows(2);
  tensors["page_ids"] = counts.select(0, 0);
  tensors["last_page_lens"] = counts.select(0, 1);
  EXPECT_EQ(read_floats(run().at("out")), read_floats(plain.at("out")));
  tensors["last_page_lens"] = counts.select(0, 2);
  expect_refused("2 cached tokens by 'last_page_lens', but 1 by 'cu_seqlens_k'");
  tensors["num_targets"] = counts.select(0, 2);
  expect_refused("1 targets by 'cu_seqlens_t', but 2 by 'num_targets'");
}

TEST_F(WrittenCase, WithoutAVersionIsOfTheFirstAndNoOtherIsRead) {
  const std::vector<float> plain = read_floats(run().at("out"));
  metadata["version"] = "1";
  EXPECT_EQ(read_floats(run().at("out")), plain);
  metadata["version"] = "2";
  expect_refused("version is '2', and this hastu reads only version 1");
}

TEST_F(WrittenCase, FaultsAreNamed) {
  metadata["has_drab"] = "1";
  expect_refused("has_drab is set, but the case has no tensor 'rab'");
  offsets[1] = 3;
  expect_refused("query_offsets ends at 3, but there are 2 query rows");
  metadata["scaling_seqlen"] = "0";
  expect_refused("scaling_seqlen must be positive or -1, got 0");
  metadata["max_seqlen_k"] = "4x";
  expect_refused("'max_seqlen_k' must be a 32-bit integer, got '4x'");
  metadata.erase("max_seqlen_q");
  expect_refused("no 'max_seqlen_q'");
  tensors.erase("v");
  expect_refused("no tensor 'v'");
}

}  // namespace
}  // namespace hastu::test
