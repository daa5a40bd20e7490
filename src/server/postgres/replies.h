#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "server/postgres/type_oids.h"
#include "sql/session.h"

// The messages that the server sends.
namespace fulmar::server::postgres {

// Those that have no body, or one that is written where it is sent.
namespace reply {
inline constexpr char kParseComplete = '1';
inline constexpr char kBindComplete = '2';
inline constexpr char kCloseComplete = '3';
inline constexpr char kCopyIn = 'G';
inline constexpr char kCopyOut = 'H';
inline constexpr char kEmptyQuery = 'I';
inline constexpr char kBackendKey = 'K';
inline constexpr char kAuthentication = 'R';
inline constexpr char kCopyDone = 'c';
inline constexpr char kCopyData = 'd';
inline constexpr char kPortalSuspended = 's';
inline constexpr char kNegotiateVersion = 'v';
}  // namespace reply

// Text or binary, for each parameter or column. With no codes all are text, and a single code is for all.
struct Formats {
  bool IsBinary(size_t index) const { return !codes.empty() && codes[codes.size() == 1 ? 0 : index] != 0; }

  // Throws unless the codes suit this many `things`.
  void Check(size_t count, std::string_view things) const;

  // A byte for each, 0 or 1. A string holds the usual few with no allocation.
  std::string codes;
};

enum class Severity : uint8_t { kWarning, kError, kFatal };

// The error's position is sent only if `sql`, the text that it points into, is given.
void AppendError(Severity severity, const Error& error, std::string& out, std::string_view sql = {});

void AppendParameterDescription(std::span<const Oid> types, std::string& out);

// Sends NoData if there are no columns.
void AppendRowDescription(const std::vector<sql::Column>& columns, const Formats& formats, std::string& out);

void AppendDataRow(std::span<const sql::Value> row, const std::vector<sql::Column>& columns, const Formats& formats,
                   std::string& out);
void AppendCopyResponse(char type, const sql::ClientCopy& copy, size_t column_count, std::string& out);
void AppendCommandComplete(std::string_view tag, std::string& out);

// Preceded by the settings that have changed.
void AppendReadyForQuery(sql::Session& session, std::string& out);

// Such as "INSERT 0 3".
std::string CommandTag(std::string_view command, std::optional<uint64_t> row_count);

}  // namespace fulmar::server::postgres
