#include "store/hdfs/hdfs_failures.h"

#include <array>

#include "store/errors.h"
#include "store/hdfs/webhdfs_answers.h"
#include "store/http/http_status.h"

namespace fulmar::store {
namespace {

// Only the name of an exception, or its message, tells what to do.
struct Meaning {
  std::string_view exception;
  SqlState state;
  std::string_view phrase;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"FileNotFoundException", sqlstate::kUndefinedFile},
    {"FileAlreadyExistsException", kFileExists},
    {"ParentNotDirectoryException", sqlstate::kWrongObjectType},
    {"AccessControlException", sqlstate::kWrongObjectType, "is not a directory"},
    {"AccessControlException", sqlstate::kPermissionDenied},
    {"AuthorizationException", sqlstate::kPermissionDenied},
    {"SnapshotAccessControlException", sqlstate::kPermissionDenied},
    {"SecurityException", sqlstate::kPermissionDenied},
    {"InvalidToken", sqlstate::kPermissionDenied},
    {"DSQuotaExceededException", sqlstate::kDiskFull},
    {"NSQuotaExceededException", sqlstate::kDiskFull},
    {"QuotaByStorageTypeExceededException", sqlstate::kDiskFull},
    {"UnsupportedOperationException", sqlstate::kUnsupported},
    {"AclException", sqlstate::kUnsupported, "has been disabled"},
    {"IOException", sqlstate::kUnsupported, "has been disabled"},
    {"IOException", sqlstate::kInUse, "is under construction"},
    {"IllegalArgumentException", sqlstate::kBadParameter},
    {"HadoopIllegalArgumentException", sqlstate::kBadParameter},
    {"InvalidPathException", sqlstate::kBadParameter},
    {"NullPointerException", sqlstate::kIoError},
    {"RetriableException", kUnavailable},
    {"SafeModeException", kUnavailable},
    {"AlreadyBeingCreatedException", kUnavailable},
    {"LeaseExpiredException", kUnavailable},
    {"RecoveryInProgressException", kUnavailable},
    {"NotReplicatedYetException", kUnavailable},
    {"ConnectException", kUnavailable},
    {"ConnectTimeoutException", kUnavailable},
    {"SocketException", kUnavailable},
    {"SocketTimeoutException", kUnavailable},
    {"EOFException", kUnavailable},
    {"IOException", kUnavailable, "Failed to find datanode"},
    {"IOException", kUnavailable, "No active nodes contain this block"},
    {"IOException", kUnavailable, "could only be written to"},
    {"IOException", kUnavailable, "could only be replicated to"},
    {"IOException", kUnavailable, "Unable to close file"},
    {"IOException", kUnavailable, "All datanodes"},
    {"IOException", kUnavailable, "has not been initialized yet"},
});

SqlState StateOfStatus(int status) {
  if (status == 401) return sqlstate::kPermissionDenied;
  // A bare 404 is not the NameNode's word that a file is missing, and so must not pass for it.
  return status < 300 || IsPassing(status) ? kUnavailable : sqlstate::kIoError;
}

SqlState StateOf(const RemoteException& exception, SqlState otherwise) {
  for (const Meaning& meaning : kMeanings) {
    if (meaning.exception == exception.name && exception.message.find(meaning.phrase) != std::string::npos) {
      return meaning.state;
    }
  }
  return otherwise;
}

}  // namespace

HdfsFailure ReadFailure(const RemoteException& exception, SqlState otherwise) {
  // Further lines are Java's stack.
  const std::string message = exception.message.substr(0, exception.message.find("\n\tat "));
  // A standby can't check a token, and wraps its exception in another.
  const bool is_refusal = exception.name == "SecurityException";
  const auto is = [&](std::string_view name) {
    return exception.name == name || (is_refusal && message.find(name) != std::string::npos);
  };
  const bool is_standby = is("StandbyException") || is("ObserverRetryOnActiveException");
  const bool is_passing = is_standby || is("RetriableException");
  return {.state = is_passing ? kUnavailable : StateOf(exception, otherwise),
          .reason = fmt::format("{} ({})", message, exception.name),
          .is_standby = is_standby,
          .is_bad_token = !is_passing && is("InvalidToken")};
}

HdfsFailure ReadFailure(int status, const std::string& answer, const std::string& token) {
  std::optional<RemoteException> exception = ParseException(answer);
  if (!exception) {
    return {StateOfStatus(status), fmt::format("the answer, with HTTP status {}, is not one of WebHDFS", status)};
  }
  std::string& message = exception->message;
  for (size_t at = 0; !token.empty() && (at = message.find(token)) != std::string::npos;) {
    message.replace(at, token.size(), "...");
  }
  return ReadFailure(*exception, StateOfStatus(status));
}

}  // namespace fulmar::store
