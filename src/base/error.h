#pragma once

#include <fmt/format.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace fulmar {

// A five-character SQLSTATE, as PostgreSQL assigns them. Clients branch on these.
using SqlState = std::string_view;

namespace sqlstate {
inline constexpr SqlState kConnectionFailure = "08006";
inline constexpr SqlState kProtocolViolation = "08P01";
inline constexpr SqlState kUnsupported = "0A000";
inline constexpr SqlState kCardinalityViolation = "21000";
inline constexpr SqlState kBadData = "22000";
inline constexpr SqlState kOutOfRange = "22003";
inline constexpr SqlState kBadDateTime = "22007";
inline constexpr SqlState kDateTimeOverflow = "22008";
inline constexpr SqlState kBadEncoding = "22021";
inline constexpr SqlState kBadParameter = "22023";
inline constexpr SqlState kOutOfOrder = "22F01";
inline constexpr SqlState kBadText = "22P02";
inline constexpr SqlState kBadBinary = "22P03";
inline constexpr SqlState kBadCopyData = "22P04";
inline constexpr SqlState kNotNullViolation = "23502";
inline constexpr SqlState kDuplicateKey = "23505";
inline constexpr SqlState kActiveTransaction = "25001";
inline constexpr SqlState kNoActiveTransaction = "25P01";
inline constexpr SqlState kFailedTransaction = "25P02";
inline constexpr SqlState kUndefinedStatement = "26000";
inline constexpr SqlState kBadAuthorization = "28000";
inline constexpr SqlState kDependentObjects = "2BP01";
inline constexpr SqlState kUndefinedPortal = "34000";
inline constexpr SqlState kUndefinedSchema = "3F000";
inline constexpr SqlState kConflict = "40001";
inline constexpr SqlState kPermissionDenied = "42501";
inline constexpr SqlState kSyntaxError = "42601";
inline constexpr SqlState kDuplicateColumn = "42701";
inline constexpr SqlState kUndefinedColumn = "42703";
inline constexpr SqlState kUndefinedObject = "42704";
inline constexpr SqlState kDuplicateObject = "42710";
inline constexpr SqlState kTypeMismatch = "42804";
inline constexpr SqlState kWrongObjectType = "42809";
inline constexpr SqlState kReservedName = "42939";
inline constexpr SqlState kUndefinedTable = "42P01";
inline constexpr SqlState kUndefinedParameter = "42P02";
inline constexpr SqlState kDuplicatePortal = "42P03";
inline constexpr SqlState kDuplicateStatement = "42P05";
inline constexpr SqlState kDuplicateSchema = "42P06";
inline constexpr SqlState kDuplicateTable = "42P07";
inline constexpr SqlState kBadDefinition = "42P16";
inline constexpr SqlState kIndeterminateType = "42P18";
inline constexpr SqlState kTooBusy = "53000";
inline constexpr SqlState kDiskFull = "53100";
inline constexpr SqlState kOutOfMemory = "53200";
inline constexpr SqlState kTooManyConnections = "53300";
inline constexpr SqlState kLimitExceeded = "54000";
inline constexpr SqlState kWrongState = "55000";
inline constexpr SqlState kInUse = "55006";
inline constexpr SqlState kFixedSetting = "55P02";
inline constexpr SqlState kCancelled = "57014";
inline constexpr SqlState kShuttingDown = "57P01";
inline constexpr SqlState kIoError = "58030";
inline constexpr SqlState kUndefinedFile = "58P01";
inline constexpr SqlState kInternal = "XX000";
inline constexpr SqlState kCorruptData = "XX001";
}  // namespace sqlstate

// The one way that Fulmar reports a failure. The message says what went wrong and where.
class Error : public std::runtime_error {
 public:
  template <typename... Arguments>
  Error(SqlState state, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)), state_(state) {}

  SqlState State() const { return state_; }

  // For an error in SQL, the offset in bytes of the fault within the text that was sent.
  std::optional<size_t> Position() const { return position_; }
  Error At(std::optional<size_t> position) const {
    Error placed = *this;
    placed.position_ = position;
    return placed;
  }

 private:
  std::string state_;
  std::optional<size_t> position_;
};

}  // namespace fulmar
