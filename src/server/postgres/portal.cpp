#include "server/postgres/portal.h"

#include <utility>

#include "server/postgres/binary_format.h"
#include "server/postgres/text_format.h"

namespace fulmar::server::postgres {
namespace {

Formats ReadFormats(WireReader& message) {
  Formats formats;
  for (auto count = message.Read<uint16_t>(); count > 0; --count) {
    const auto code = message.Read<int16_t>();
    if (code != 0 && code != 1) throw Error(sqlstate::kBadParameter, "unsupported format code: {}", code);
    formats.codes.push_back(static_cast<char>(code));
  }
  return formats;
}

sql::Value ParseParameter(const sql::KeptStatement& source, size_t index, std::string_view bytes, bool is_binary) {
  const sql::Type type = source.statement->Parameters()[index];
  try {
    if (!is_binary) return ParseText(bytes, type);
    const Oid declared = source.parameter_codes[index];
    if (TypeOf(declared).id == sql::TypeId::kUnknown) {
      throw Error(sqlstate::kUnsupported, "the binary format of type {} is not supported", declared);
    }
    return ParseBinary(bytes, type);
  } catch (const Error& error) {
    throw Error(error.State(), "parameter ${}: {}", index + 1, error.what());
  }
}

void AppendCopyData(std::string_view data, std::string& out) {
  if (!data.empty()) AppendMessage(reply::kCopyData, out, [&] { out += data; });
}

}  // namespace

Portal::Portal(sql::StatementPointer statement) : statement_(std::move(statement)), is_simple_(true) {}

Portal::Portal(std::unique_ptr<sql::Result> result, std::string& out)
    : is_simple_(true), result_(std::move(result)), is_served_(true), has_started_(true) {
  if (!result_->Columns().empty()) AppendRowDescription(result_->Columns(), formats_, out);
}

Portal::Portal(const sql::KeptStatement& source, WireReader& message) : statement_(source.statement) {
  const Formats parameter_formats = ReadFormats(message);
  const size_t count = message.Read<uint16_t>();
  parameter_formats.Check(count, "parameters");
  if (count != source.parameter_codes.size()) {
    throw Error(sqlstate::kProtocolViolation, "bind message supplies {} parameters, but the statement requires {}",
                count, source.parameter_codes.size());
  }
  parameters_.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const auto size = message.Read<int32_t>();
    parameters_.push_back(size == -1 ? sql::Value()
                                     : ParseParameter(source, i, message.Bytes(size), parameter_formats.IsBinary(i)));
  }
  formats_ = ReadFormats(message);
  message.ExpectEnd();
}

void Portal::Describe(sql::Session& session, std::string& out) {
  if (statement_ && statement_->Columns()) return AppendRowDescription(*statement_->Columns(), formats_, out);
  if (!described_) described_ = statement_ ? session.Describe(statement_, parameters_) : std::vector<sql::Column>();
  AppendRowDescription(*described_, formats_, out);
}

bool Portal::TryServe(sql::Session& session) {
  if (!result_) {
    result_ = session.TryExecute(statement_, parameters_);
    is_served_ = result_ != nullptr;
  }
  return is_served_;
}

bool Portal::CanCommitAsItStarts() const {
  if (result_ || described_ || statement_->Copy()) return false;
  return formats_.codes.size() <= 1 ||
         (statement_->Columns() && statement_->Columns()->size() == formats_.codes.size());
}

void Portal::Start(sql::Session& session, uint64_t row_limit, std::string& out) {
  if (!std::exchange(has_started_, true)) {
    if (!result_) result_ = session.Execute(statement_, parameters_);
    BeginResult(out);
  } else if (result_->Columns().empty() || copy_) {
    throw Error(sqlstate::kWrongState, "the portal has already been run");
  }
  row_limit_ = copy_ ? 0 : row_limit;
  rows_sent_ = 0;
}

void Portal::BeginResult(std::string& out) {
  const std::vector<sql::Column>& columns = result_->Columns();
  if (const auto& copy = statement_->Copy()) {
    AppendCopyResponse(reply::kCopyOut, *copy, columns.size(), out);
    copy_header_ = copy_.emplace(*copy, columns).Header();
    // Clients expect the binary header in the same message as the first row.
    if (copy->format != sql::ClientCopy::Format::kBinary) AppendCopyData(std::exchange(copy_header_, {}), out);
  } else if (described_ && *described_ != columns) {
    throw Error(sqlstate::kUnsupported, "the result's columns changed after they were described");
  } else if (!columns.empty()) {
    formats_.Check(columns.size(), "columns");
    if (is_simple_) AppendRowDescription(columns, formats_, out);
  }
}

Portal::Progress Portal::SendRows(size_t output_limit, std::string& out) {
  for (;; ++next_row_, ++rows_sent_) {
    if (row_limit_ != 0 && rows_sent_ == row_limit_) return Progress::kSuspended;
    if (out.size() >= output_limit) return Progress::kOutputFull;
    if (next_row_ == batch_.RowCount()) {
      next_row_ = 0;
      if (!result_->Next(batch_)) break;
    }
    if (copy_) {
      AppendMessage(reply::kCopyData, out, [&] {
        out += std::exchange(copy_header_, {});
        copy_->AppendRow(batch_.Row(next_row_), out);
      });
    } else {
      AppendDataRow(batch_.Row(next_row_), result_->Columns(), formats_, out);
    }
  }
  batch_ = {};
  if (copy_) {
    AppendCopyData(copy_header_ + copy_->Trailer(), out);
    AppendMessage(reply::kCopyDone, out);
  }
  return Progress::kComplete;
}

std::string Portal::Tag() const {
  const bool counts_this_execute = result_->Command() == "SELECT" && !result_->Columns().empty();
  return CommandTag(result_->Command(), counts_this_execute ? rows_sent_ : result_->RowCount());
}

}  // namespace fulmar::server::postgres
