#include "core/device.h"

#include <gmock/gmock.h>

#include "core/architectures.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/runtime.h"
#include "support/fixtures.h"

namespace hastu {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const GpuInfo kA100{.name = "NVIDIA A100-SXM4-80GB", .capability = 80};
const GpuInfo kH100{.name = "NVIDIA H100 80GB HBM3", .capability = 90};
constexpr KernelSupport kFullBuild{.sm90 = true, .a100_only = false};
constexpr KernelSupport kA100Build{.sm90 = false, .a100_only = true};

std::string refusal(const GpuInfo& gpu, std::optional<Kernel> requested, KernelSupport support) {
  try {
    return "accepted, with " + std::string(name_of(choose_kernel(gpu, requested, support)));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ChooseKernel, GivesEachGpuItsOwnUnlessAsked) {
  EXPECT_EQ(choose_kernel(kA100, {}, kFullBuild), Kernel::kSm80);
  EXPECT_EQ(choose_kernel(kA100, {}, kA100Build), Kernel::kSm80);
  EXPECT_EQ(choose_kernel(kH100, {}, kFullBuild), Kernel::kSm90);
  EXPECT_EQ(choose_kernel(kH100, Kernel::kSm80, kFullBuild), Kernel::kSm80);
}

TEST(ChooseKernel, GivesSmallTilesToCardsWithLittleSharedMemory) {
  const GpuInfo l40{.name = "NVIDIA L40", .capability = 89};
  EXPECT_EQ(choose_kernel(l40, {}, kFullBuild), Kernel::kSm80Small);
  EXPECT_EQ(choose_kernel(kH100, kernel_named("sm80-small"), kFullBuild), Kernel::kSm80Small);
  EXPECT_THAT(refusal(l40, Kernel::kSm80, kFullBuild), HasSubstr("use --kernel sm80-small"));
}

TEST(ChooseKernel, GivesBlackwellTheSm80Kernels) {
  const GpuInfo b200{.name = "NVIDIA B200", .capability = 100};
  EXPECT_EQ(choose_kernel(b200, {}, kFullBuild), Kernel::kSm80);
  EXPECT_EQ(choose_kernel({.capability = 103}, {}, {.sm90 = false}), Kernel::kSm80);
  EXPECT_EQ(choose_kernel({.capability = 120}, {}, kFullBuild), Kernel::kSm80Small);
  EXPECT_THAT(refusal(b200, Kernel::kSm90, kFullBuild), HasSubstr("use --kernel sm80"));
}

TEST(Architectures, AGpuNeedsCodeOfItsOwnMajorVersion) {
  const auto verdict = [](int capability, const std::vector<int>& built) -> std::string {
    try {
      require_code_for({.name = "a GPU", .capability = capability}, built);
      return "runs";
    } catch (const runtime::NoGpu& error) {
      return error.what();
    }
  };
  EXPECT_EQ(verdict(89, {80, 90}), "runs");
  EXPECT_EQ(verdict(103, {90, 100}), "runs");
  EXPECT_THAT(verdict(80, {86}), HasSubstr("rebuild with 80 in HASTU_ARCHS"));
  EXPECT_THAT(verdict(80, {90}), HasSubstr("rebuild with 80 in HASTU_ARCHS"));
  EXPECT_EQ(
      verdict(120, {80, 100}),
      "this build has code only for sm_80 and sm_100, but found a GPU (compute capability 12.0); "
      "rebuild with 120 in HASTU_ARCHS, or use --device cpu");
}

TEST(ChooseKernel, TheA100OnlyBuildNamesTheGpuThatItRefuses) {
  const auto names_both = AllOf(HasSubstr("only on an A100"), HasSubstr(kH100.name));
  EXPECT_THAT(refusal(kH100, {}, kA100Build), names_both);
  EXPECT_THAT(refusal(kH100, Kernel::kSm80, kA100Build), names_both);
  EXPECT_THAT(refusal({.name = "NVIDIA A10", .capability = 86}, {}, kA100Build),
              AllOf(HasSubstr("only on an A100"), HasSubstr("NVIDIA A10 ")));
}

TEST(ChooseKernel, AnUnsupportedGpuIsNamedWithTheWayOut) {
  EXPECT_THAT(refusal({.name = "Tesla T4", .capability = 75}, {}, kFullBuild),
              AllOf(HasSubstr("Tesla T4"), HasSubstr("7.5"), HasSubstr("--device cpu")));
}

TEST(ChooseKernel, KeepsTheReasonApartFromTheCure) {
  try {
    choose_kernel({.name = "Odd; GPU", .capability = 75}, {}, kFullBuild);
    ADD_FAILURE() << "it took the GPU";
  } catch (const runtime::NoGpu& error) {
    EXPECT_THAT(error.reason(), ::testing::EndsWith("found Odd; GPU (compute capability 7.5)"));
    EXPECT_EQ(error.what(), error.reason() + "; use --device cpu to run on the CPU");
  }
}

TEST(ChooseKernel, NeverSubstitutesAnotherKernel) {
  EXPECT_THAT(refusal(kA100, Kernel::kSm90, kFullBuild), HasSubstr("--kernel sm80"));
  EXPECT_THAT(refusal(kA100, Kernel::kSm90, kA100Build), HasSubstr("no sm90 code"));
}

TEST(Device, CudaIsAGpuOrAnErrorThatNamesTheCpu) {
  try {
    EXPECT_TRUE(Device::cuda().is_cuda());
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("--device cpu"));
  }
}

using Memory = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, Memory, test::kEachDevice, test::path_name);

TEST_P(Memory, IsZeroedAndAligned) {
  Arena arena(device());
  for (const int64_t size : {0, 1, 1000}) {
    const Tensor tensor = arena.zeros(DType::kI32, {size});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 256, 0U);
    EXPECT_EQ(download<int32_t>(device(), tensor), std::vector<int32_t>(size));
  }
  EXPECT_GE(arena.bytes(), 4004U);
}

TEST_P(Memory, KeepsWhatIsUploaded) {
  Arena arena(device());
  const std::vector<float> values = test::random_values(77, 1);
  for (const DType dtype : {DType::kF32, DType::kBF16}) {
    const Tensor tensor = arena.zeros(dtype, {7, 11});
    upload_floats(device(), values, tensor);
    EXPECT_EQ(download_floats(device(), tensor), values);
  }
}

TEST_P(Memory, RefusesATransferOfTheWrongSizeOrLayout) {
  Arena arena(device());
  const Tensor tensor = arena.zeros(DType::kI32, {2, 2});
  EXPECT_THROW(upload(device(), std::vector<int32_t>(3), tensor), Error);
  EXPECT_THROW(download<int32_t>(device(), tensor.slice(1, 0, 1)), Error);
}

TEST_P(Memory, RunsOutWithAnErrorAndWorksAfterwards) {
  Arena arena(device());
  EXPECT_THROW(arena.zeros(DType::kF32, {1 << 22, 1 << 22}), OutOfMemory);
  EXPECT_THROW(arena.zeros(DType::kF32, {INT64_MAX, INT64_MAX}), OutOfMemory);
  EXPECT_THAT(download<uint8_t>(device(), arena.zeros(DType::kU8, {2})), ElementsAre(0, 0));
}

TEST_P(Memory, CapturedWorkRunsOnlyWhenCalled) {
  Arena arena(device());
  const Tensor from = arena.zeros(DType::kU8, {4});
  const Tensor to = arena.zeros(DType::kU8, {4});
  device().fill_bytes(from.data(), 1, 4);
  const auto replay = device().capture([&] { device().copy(to.data(), from.data(), 4); });
  EXPECT_THAT(download<uint8_t>(device(), to), Each(0));
  for (const int value : {2, 3}) {
    device().fill_bytes(from.data(), value, 4);
    replay();
    EXPECT_THAT(download<uint8_t>(device(), to), Each(value));
  }
}

}  // namespace
}  // namespace hastu
