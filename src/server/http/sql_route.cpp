#include <algorithm>
#include <array>

#include "server/http/call.h"
#include "server/http/result_encoder.h"
#include "server/http/sql_request.h"

namespace fulmar::server::http {
namespace {

constexpr uint64_t kMaxSqlBytes = uint64_t{16} << 20;
constexpr std::array kResultTypes{kJsonType, kCsvType, kArrowType};

void RequireJson(const Request& request) {
  // The last is what curl and Python's urllib say when they are not told.
  const std::string type = MediaType(request.Header("Content-Type").value_or("")).name;
  if (type == kJsonType || type.empty() || type == "application/x-www-form-urlencoded") return;
  throw Refusal(Status::kUnsupportedMediaType, sqlstate::kUnsupported,
                R"(the Content-Type "{:.80}" is not supported; use {})", type, kJsonType);
}

// Whether a statement can have left nothing in its session. CREATE TABLE AS goes by the name SELECT too.
bool LeavesNoState(const sql::Result& result) {
  const std::string_view command = result.Command();
  if (command == "SELECT") return !result.Columns().empty();
  return command == "INSERT" || command == "UPDATE" || command == "DELETE";
}

// The statements of one request, which share a transaction. Only the last has parameters and gives rows.
class Script {
 public:
  Script(Call& call, const SqlRequest& request, std::string_view result_type)
      : call_(call),
        request_(request),
        result_type_(result_type),
        session_(call.caller.Session(call.resources.database)) {}

  // Writes all of the answer but its end. Returns whether the session is as good as new.
  bool Run() {
    sql::CheckEncoding(request_.sql);
    const std::vector<std::string_view> texts = sql::SplitScript(request_.sql);
    if (texts.empty()) throw Error(sqlstate::kSyntaxError, R"("sql" holds no statement)");
    session_.BeginGroup();
    for (const std::string_view& text : texts) {
      try {
        if (&text == &texts.back()) return RunLast(text) && texts.size() == 1;
        call_.AtLowPriority([&] { RunEarlier(text); });
      } catch (const Error& error) {
        if (!error.Position()) throw;
        throw error.At(*error.Position() + (text.data() - request_.sql.data()));
      }
    }
    return false;
  }

 private:
  static sql::StatementPointer WithoutCopy(sql::StatementPointer statement) {
    if (!statement->Copy()) return statement;
    throw Error(sqlstate::kUnsupported,
                "COPY can't use STDIN or STDOUT here; post to /v1/tables/NAME/rows, or SELECT with Accept: text/csv");
  }

  sql::StatementPointer Parse(std::string_view text) { return WithoutCopy(session_.Split(text).at(0)); }

  sql::StatementPointer Prepare(std::string_view text) {
    const std::vector<sql::Type> types = request_.DeclaredTypes();
    const sql::StatementPointer known = session_.IsLight() ? session_.TryPrepare(text, types) : nullptr;
    return WithoutCopy(known != nullptr ? known : session_.Prepare(text, types));
  }

  void RunEarlier(std::string_view text) {
    const std::unique_ptr<sql::Result> result = session_.Execute(Parse(text), {});
    for (sql::Batch ignored; result->Next(ignored);) {
    }
  }

  bool RunLast(std::string_view text) {
    const sql::StatementPointer prepared = request_.parameters.empty() ? nullptr : Prepare(text);
    const sql::List values = prepared == nullptr ? sql::List() : request_.Values(prepared->Parameters());
    std::unique_ptr<sql::Result> result;
    if (session_.IsLight())
      result = prepared == nullptr ? session_.TryQuery(text) : session_.TryExecute(prepared, values);
    if (result != nullptr) {
      Send(*result);
    } else {
      call_.AtLowPriority([&] {
        const sql::StatementPointer statement = prepared == nullptr ? Parse(text) : prepared;
        session_.EndGroupWithNext();
        result = session_.Execute(statement, values);
        Send(*result);
      });
    }
    return LeavesNoState(*result);
  }

  void Send(sql::Result& result) {
    if (session_.State() != sql::TransactionState::kIdle) {
      throw Error(sqlstate::kActiveTransaction, "a transaction can't outlast its request, so it was rolled back");
    }
    const auto make = result_type_ == kJsonType  ? MakeJsonEncoder
                      : result_type_ == kCsvType ? MakeCsvEncoder
                                                 : MakeArrowEncoder;
    const std::unique_ptr<ResultEncoder> encoder = make(result.Columns());
    call_.channel.Begin(Status::kOk, result_type_ == kCsvType ? "text/csv; charset=utf-8" : result_type_);
    for (sql::Batch batch; result.Next(batch);) call_.channel.Write(encoder->Rows(batch));
    // The answer is not whole until its changes are durable.
    session_.EndGroup();
    call_.channel.Write(encoder->End(result));
  }

  Call& call_;
  const SqlRequest& request_;
  std::string_view result_type_;
  sql::Session& session_;
};

}  // namespace

void AnswerSql(Call& call) {
  RequireJson(call.request);
  const std::string_view result_type = Negotiate(call.request, kResultTypes);
  const SqlRequest request(call.ReceiveBody(kMaxSqlBytes).View());
  if (!Script(call, request, result_type).Run()) call.caller.CloseSession();
  call.channel.End();
}

}  // namespace fulmar::server::http
