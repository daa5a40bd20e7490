#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"

namespace fulmar {

// For EXPECT_TRUE: whether `action` throws an Error that has this SQLSTATE and mentions `text`.
template <typename Action>
testing::AssertionResult FailsWith(SqlState state, std::string_view text, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.State() == state && std::string_view(error.what()).find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it failed with " << error.State() << ": " << error.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

}  // namespace fulmar
