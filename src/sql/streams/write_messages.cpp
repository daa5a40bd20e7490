#include "sql/streams/write_messages.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <vector>

#include "sql/streams/error_table.h"
#include "sql/streams/message_vectors.h"

namespace fulmar::sql {
namespace {

using Selection = std::vector<Message*>;

template <typename Test>
Selection Select(std::span<Message> messages, const Test& test) {
  Selection selected;
  for (Message& message : messages) {
    if (test(message)) selected.push_back(&message);
  }
  return selected;
}

// A key of one column is its value as text, unless it looks like an object and the column is not text.
bool HasJsonKey(const BatchPlan& plan, const Message& message) {
  return plan.key_columns.size() > 1 ||
         (message.key.starts_with('{') && plan.key_columns.front().type.id() != duckdb::LogicalTypeId::VARCHAR);
}

void DeleteKeys(Connection& connection, const BatchPlan& plan, std::span<Message> messages) {
  StagedRows staged(connection, kDeletedKeys, NamesAndTypes(plan.key_columns));
  for (const bool is_json : {true, false}) {
    const Selection tombstones = Select(messages, [&](const Message& message) {
      return message.IsTombstone() && message.fault.empty() && HasJsonKey(plan, message) == is_json;
    });
    std::vector<std::string_view> keys;
    std::ranges::transform(tombstones, std::back_inserter(keys), &Message::key);
    RecordRules rules = plan.rules;
    rules.is_json = is_json;
    RecordDecoder(connection.Context(), plan.key_columns, rules)
        .Decode(
            keys, [&](size_t /*first*/, duckdb::DataChunk& rows) { staged.Append(rows); },
            [&](size_t key, const Error& reason) {
              tombstones[key]->fault = fmt::format("the key of a tombstone: {}", reason.what());
            });
  }
  if (!staged.IsEmpty()) staged.Run(plan.delete_sql);
}

void FindPlainFaults(const BatchPlan& plan, Message& message) {
  if (message.IsTombstone()) {
    if (plan.tombstones == TombstoneRule::kReject) message.fault = "the message is a tombstone";
    if (plan.tombstones == TombstoneRule::kDelete && message.key.data() == nullptr)
      message.fault = "the tombstone has no key";
  } else if (!plan.rules.is_json && !message.IsBlank() && message.fields.size() != plan.columns.size()) {
    message.fault = fmt::format("expected {} fields, but found {}; is the delimiter right?", plan.columns.size(),
                                message.fields.size());
  }
}

// All deletes run before all inserts, so a row that a later tombstone would delete is left out.
Selection RowsToInsert(const BatchPlan& plan, std::span<Message> messages) {
  std::unordered_map<std::string_view, const Message*> last_tombstones;
  for (const Message& message : messages) {
    if (plan.tombstones == TombstoneRule::kDelete && message.IsTombstone() && message.fault.empty()) {
      last_tombstones[message.key] = &message;
    }
  }
  return Select(messages, [&](const Message& message) {
    if (!message.fault.empty() || message.IsBlank()) return false;
    if (last_tombstones.empty() || message.key.data() == nullptr) return true;
    const auto tombstone = last_tombstones.find(message.key);
    return tombstone == last_tombstones.end() || tombstone->second < &message;
  });
}

uint64_t InsertRows(Connection& connection, const BatchPlan& plan, const Selection& messages) {
  std::vector<std::string_view> texts;
  for (const Message* message : messages) {
    if (plan.rules.is_json) {
      texts.push_back(message->value);
    } else {
      texts.insert(texts.end(), message->fields.begin(), message->fields.end());
    }
  }
  StagedRows staged = plan.StageMessages(connection);
  RecordDecoder(connection.Context(), plan.columns, plan.rules)
      .Decode(
          texts,
          [&](size_t first, duckdb::DataChunk& rows) {
            AddEnvelopeVectors(std::span(messages).subspan(first, rows.size()), rows);
            staged.Append(rows);
          },
          [&](size_t record, const Error& reason) { messages[record]->fault = reason.what(); });
  return staged.IsEmpty() ? 0 : staged.Run(plan.insert_sql);
}

}  // namespace

void WriteMessages(Connection& connection, const StreamDefinition& stream, const BatchPlan& plan,
                   std::span<Message> messages, StreamProgress& progress) {
  for (Message& message : messages) {
    if (message.fault.empty()) FindPlainFaults(plan, message);
  }
  if (plan.tombstones == TombstoneRule::kDelete) DeleteKeys(connection, plan, messages);
  progress.rows += InsertRows(connection, plan, RowsToInsert(plan, messages));
  const Selection bad = Select(messages, [](const Message& message) { return !message.fault.empty(); });
  if (!bad.empty()) ErrorRows(connection, stream).Insert(bad);
  progress.messages += messages.size();
  progress.errors += bad.size();
  progress.tombstones += std::ranges::count_if(messages, &Message::IsTombstone);
}

}  // namespace fulmar::sql
