#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/error.h"

namespace fulmar::copy::yarn {

// What a call in one process returned or threw, for another process.
struct Answer {
  template <typename Call>
  static Answer Of(Call&& call) {
    try {
      return {"", call()};
    } catch (const Error& error) {
      return {std::string(error.State()), error.what()};
    } catch (const std::exception& error) {
      return {std::string(sqlstate::kInternal), error.what()};
    }
  }

  bool Failed() const { return !state.empty(); }
  std::string ValueOrThrow() && {
    if (Failed()) throw Error(state, "{}", text);
    return std::move(text);
  }

  std::string state;
  std::string text;  // The value, or else the message.
};

}  // namespace fulmar::copy::yarn
