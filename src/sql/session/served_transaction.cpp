#include "sql/session/served_transaction.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "base/wall_clock.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/table_access.h"

namespace fulmar::sql {
namespace {

// Handing more than this to the log would keep other clients of the thread waiting.
constexpr size_t kMostBytesAtOnce = size_t{1} << 20;

}  // namespace

const catalog::Snapshot& ServedTransaction::Base() {
  if (!base_) base_ = Changes().Current();
  return *base_;
}

void ServedTransaction::NoteRead(std::span<const catalog::TableId> tables) {
  for (const catalog::TableId table : tables) Changes().NoteRead(table);
}

void ServedTransaction::Write(catalog::TableId table, std::vector<format::Column> columns) {
  if (is_engaged_) TellDuckDbOfWrite();
  has_written_ = true;
  written_bytes_ += format::MemoryBytes(columns);
  Changes().Write(table, std::move(columns));
}

bool ServedTransaction::HasRoomFor(size_t bytes) {
  return written_bytes_ + bytes <= std::min(kMostBytesAtOnce, Changes().SpillBytes() / 4);
}

int64_t ServedTransaction::StartTime() {
  if (!start_time_) start_time_ = NowMicroseconds();
  return *start_time_;
}

void ServedTransaction::Engage() {
  is_engaged_ = true;
  context_.ActiveTransaction().start_timestamp = duckdb::timestamp_t(StartTime());
  if (own_) DatabaseTransaction::Of(context_, DatabaseOf(context_)).Continue(std::move(own_));
  if (has_written_) TellDuckDbOfWrite();
}

table::Transaction& ServedTransaction::Changes() {
  if (changes_ != nullptr) return *changes_;
  if (!is_engaged_) own_ = std::make_unique<table::Transaction>(tables_, guard_);
  changes_ = own_ ? own_.get() : &TransactionOf(context_);
  return *changes_;
}

void ServedTransaction::TellDuckDbOfWrite() const {
  context_.ActiveTransaction().ModifyDatabase(DatabaseOf(context_).GetAttached(),
                                              duckdb::DatabaseModificationType::INSERT_DATA);
}

}  // namespace fulmar::sql
