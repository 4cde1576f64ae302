#include "lab/ladder/ladder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "lab/feature.h"
#include "lab/ladder/climb.h"
#include "lab/ladder/operands.h"

namespace hastu::lab {

void check_ladder(std::string_view name, LadderShape shape) {
  constexpr int kLargest = 16384;  // where the naive rungs already take seconds
  if (std::ranges::find(kLadderNames, name) == kLadderNames.end()) {
    throw InputError(fmt::format("there is no ladder \"{}\"; there are {}", name,
                                 fmt::join(kLadderNames, ", ")));
  }
  if (shape.size <= 0 || shape.size > kLargest || shape.size % ladder::kSizeStep != 0) {
    throw InputError(fmt::format("--size is {}, but must be a multiple of {} up to {}", shape.size,
                                 ladder::kSizeStep, kLargest));
  }
}

LadderResult climb_ladder(const Device& device, std::string_view name, LadderShape shape) {
  check_ladder(name, shape);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      LadderResult result = name == "gemm"
                                ? ladder::climb_gemm(device, shape)
                                : ladder::climb_attention(device, shape, name != "attention");
      result.name = name;
      return result;
    }
  }
  throw Error("the ladder needs a GPU");
}

void check_errors(const LadderResult& ladder) {
  constexpr double kAllowed = 0.005;      // rounding to bf16 accounts for about 0.002
  constexpr double kAllowedInFp8 = 0.04;  // and rounding attention's P to e4m3 for 0.026
  for (const std::vector<Rung>* list : {&ladder.rungs, &ladder.libraries}) {
    for (const Rung& rung : *list) {
      const double allowed = rung.feature == info(Feature::kFp8).key ? kAllowedInFp8 : kAllowed;
      if (rung.error <= allowed) continue;
      throw Error(fmt::format(
          "{} of the {} ladder is wrong: its relative error is {:.3g}, and {} is allowed",
          rung.name, ladder.name, rung.error, allowed));
    }
  }
}

}  // namespace hastu::lab
