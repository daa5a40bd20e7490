#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "format/simd.h"

namespace fulmar {

// Runs `check` once with each instruction set that is compiled in and that this processor has.
template <typename Check>
void ForEachSimdTarget(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(target);
    SCOPED_TRACE(hwy::TargetName(target));
    EXPECT_EQ(format::SimdTarget(), hwy::TargetName(target));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace fulmar
