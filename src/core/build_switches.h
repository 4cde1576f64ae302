// Which devices this build has. Few files include it, and so ccache shares the objects of the
// others between the CPU build and every CUDA build.
#pragma once

namespace hastu {

// Calls into CUDA code stand under `if constexpr (kWithCuda)`, so a CPU build needs no stand-ins.
inline constexpr bool kWithCuda = HASTU_WITH_CUDA != 0;
inline constexpr bool kWithSm90 = HASTU_WITH_SM90 != 0;
inline constexpr bool kA100Only = HASTU_A100_ONLY != 0;

}  // namespace hastu
