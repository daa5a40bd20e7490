#pragma once

#include <string>

#include "base/error.h"

namespace fulmar::store {

// An answer in which WebHDFS refuses a request.
struct WebHdfsFailure {
  SqlState state;
  std::string reason;
  bool is_standby = false;    // Another NameNode may be the active one.
  bool is_bad_token = false;  // It has expired, or the cluster does not know it.
};

// The reason leaves out `token`.
WebHdfsFailure ReadFailure(int status, const std::string& answer, const std::string& token);

}  // namespace fulmar::store
