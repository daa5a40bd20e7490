#pragma once

#include <exception>
#include <new>

#include "base/error.h"

namespace fulmar::server {

// What a client is told of the std::exception that is being handled. Call it only in a handler.
inline Error CaughtError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {sqlstate::kOutOfMemory, "out of memory"};
  } catch (const std::exception& exception) {
    return {sqlstate::kInternal, "{}", exception.what()};
  }
}

}  // namespace fulmar::server
