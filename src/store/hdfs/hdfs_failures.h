#pragma once

#include <string>

#include "base/error.h"

namespace fulmar::store {

struct RemoteException {
  std::string name;  // Of the Java class, as in "StandbyException".
  std::string message;
};

// An answer in which HDFS refuses a request.
struct HdfsFailure {
  SqlState state;
  std::string reason;
  bool is_standby = false;    // Another NameNode may be the active one.
  bool is_bad_token = false;  // It has expired, or the cluster does not know it.
};

// One that is not known by its name or its message has the state `otherwise`.
HdfsFailure ReadFailure(const RemoteException& exception, SqlState otherwise = sqlstate::kIoError);
// From an answer of WebHDFS. The reason leaves out `token`.
HdfsFailure ReadFailure(int status, const std::string& answer, const std::string& token);

}  // namespace fulmar::store
