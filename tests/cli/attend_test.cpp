// hastu attend.
#include "cli/command.h"
#include "core/safetensors.h"

namespace hastu::test {
namespace {

using Attend = Command;

TEST_F(Attend, WritesAResultWithAVersion) {
  std::vector<float> ones{1, 1};
  std::vector<int32_t> offsets{0, 2};
  const Tensor rows{ones.data(), DType::kF32, {2, 1, 1}};
  const Tensor list{offsets.data(), DType::kI32, {2}};
  write_safetensors(
      folder_ / "case.safetensors",
      {{"q", rows}, {"k", rows}, {"v", rows}, {"cu_seqlens_q", list}, {"cu_seqlens_k", list}},
      {{"alpha", "1.0"},
       {"max_seqlen_q", "2"},
       {"max_seqlen_k", "2"},
       {"window_size_left", "-1"},
       {"window_size_right", "0"}});
  output_of("attend case.safetensors --out result.safetensors --device cpu");
  const SafetensorsFile result(folder_ / "result.safetensors");
  EXPECT_EQ(result.metadata("version"), "1");
  EXPECT_EQ(result.tensor("out").shape(), rows.shape());
}

}  // namespace
}  // namespace hastu::test
