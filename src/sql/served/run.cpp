#include "sql/served/run.h"

#include "base/error.h"
#include "sql/rollups/rollup.h"

namespace fulmar::sql::served {
namespace {

// A thread keeps up to this much of each register for its next execution.
constexpr size_t kKeptBytes = size_t{32} << 10;

void Clear(format::Column& column, format::Kind kind) {
  column.kind = kind;
  column.values.clear();
  column.nulls.clear();
  column.bytes.clear();
}

void Trim(format::Column& column) {
  if (column.values.capacity() * sizeof(int64_t) + column.bytes.capacity() <= kKeptBytes) return;
  // Assigning an empty string would keep the old one's memory.
  [[maybe_unused]] const format::Column released = std::exchange(column, {});
}

}  // namespace

void Decline(std::string_view reason) { throw Error(sqlstate::kUnsupported, "{}", reason); }

Run::Memory& Run::ThreadMemory() {
  thread_local Memory memory;
  return memory;
}

Run::Run(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, const ServedBudget& budget,
         size_t registers)
    : context_(context), snapshot_(snapshot), budget_(budget), memory_(ThreadMemory()), registers_(registers) {
  if (memory_.registers.size() < registers) memory_.registers.resize(registers);
}

Run::~Run() {
  for (size_t i = 0; i < registers_; ++i) Trim(memory_.registers[i]);
  Trim(memory_.spare);
}

const table::RollupParts& Run::PartsOf(const rollups::Rollup& rollup) {
  for (const auto& [known, parts] : parts_) {
    if (known == &rollup) return *parts;
  }
  return *parts_.emplace_back(&rollup, rollup.Parts()).second;
}

format::Column& Run::Reset(Register target, format::Kind kind) {
  Clear(memory_.registers[target], kind);
  return memory_.registers[target];
}

format::Column& Run::AddColumn(Register target, format::Kind kind) {
  MakeLive(target);
  return Reset(target, kind);
}

void Run::StartRows(size_t count) {
  rows_ = count;
  memory_.live.clear();
}

void Run::KeepRows(std::span<const uint32_t> rows) {
  for (const Register live : memory_.live) {
    format::Column& column = memory_.registers[live];
    Clear(memory_.spare, column.kind);
    memory_.spare.Append(column, rows);
    std::swap(column, memory_.spare);
  }
  rows_ = rows.size();
}

void Run::Charge(uint64_t work) {
  Require(work);
  work_ += work;
}

void Run::Require(uint64_t work) {
  if (work <= budget_.work - work_) return;
  is_over_budget_ = true;
  Decline("it has too much to read");
}

void Run::CheckCancelled() {
  if (!budget_.check_cancelled) return;
  is_cancelled_ = true;
  budget_.check_cancelled();
  is_cancelled_ = false;
}

}  // namespace fulmar::sql::served
