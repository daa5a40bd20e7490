#include "sql/native/join/join_table.h"

#include <duckdb/common/types/uuid.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/parallel/task_executor.hpp>
#include <duckdb/parallel/task_scheduler.hpp>

#include "sql/errors.h"
#include "sql/native/join/build_filter.h"

namespace fulmar::sql {
namespace {

using duckdb::FlatVector;
using format::RowRange;
using Work = std::function<void()>;

// Below this, handing work to another thread takes longer than doing it.
constexpr size_t kRowsPerTask = size_t{1} << 15;
// DuckDB works through all of a dictionary that has an id, which pays only for a small one.
constexpr size_t kMostRowsWithId = size_t{1} << 14;

class Task final : public duckdb::BaseExecutorTask {
 public:
  Task(duckdb::TaskExecutor& owner, Work work) : BaseExecutorTask(owner), work_(std::move(work)) {}

  void ExecuteTask() override { CalledByDuckDb(work_); }

 private:
  Work work_;
};

struct OwnedValues final : duckdb::AuxiliaryDataHolder {
  OwnedValues(size_t bytes, const BuildRows& rows) : values(bytes), texts(rows.Texts()) {}

  engine::Buffer<duckdb::data_t> values;
  std::vector<std::shared_ptr<engine::Arena>> texts;
};

template <typename Value>
void Scatter(const duckdb::Vector& source, const uint32_t* places, duckdb::Vector& target) {
  const auto* values = FlatVector::GetDataUnsafe<Value>(source);
  auto* out = FlatVector::GetDataMutableUnsafe<Value>(target);
  for (size_t row = 0, count = source.size(); row < count; ++row) out[places[row]] = values[row];
}

void ScatterValues(const duckdb::Vector& source, const uint32_t* places, duckdb::Vector& target) {
  constexpr std::array kBySize = {Scatter<uint8_t>, Scatter<uint16_t>, Scatter<uint32_t>, Scatter<uint64_t>,
                                  Scatter<std::array<uint64_t, 2>>};
  kBySize[std::countr_zero(duckdb::GetTypeIdSize(source.GetType().InternalType()))](source, places, target);
}

class Builder {
 public:
  Builder(duckdb::ClientContext& context, const JoinPlan& plan, const BuildRows& rows)
      : context_(context),
        plan_(plan),
        rows_(rows),
        threads_(std::clamp<size_t>(rows.Count() / kRowsPerTask, 1,
                                    duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads())),
        places_(rows.Count()) {
    for (const auto& chunk : rows.Chunks()) firsts_.push_back(firsts_.back() + chunk->size());
  }

  engine::ForRanges InParallel() const {
    return [this](size_t count, const auto& work) { ForRanges(count, work); };
  }

  void MakeIndex(const KeyCoding& coding, std::optional<engine::JoinIndex>& index) {
    engine::Buffer<uint64_t> packed(rows_.Count());
    ForRanges(rows_.Chunks().size(), [&](RowRange chunks) {
      const auto keys = std::make_unique<KeyValues>(context_, plan_, &JoinPlan::Key::build);
      for (size_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        keys->Evaluate(*rows_.Chunks()[chunk]);
        keys->PackBuilt(coding, firsts_[chunk], &packed[firsts_[chunk]]);
      }
    });
    std::vector<Work> works = {
        [&] { index.emplace(std::move(packed), coding.packer.Limit(), InParallel(), places_.Span()); }};
    for (size_t key = 0; key < plan_.keys.size(); ++key) {
      if (IsWorthFiltering(plan_, rows_, key)) {
        works.emplace_back([&, key] { plan_.keys[key].filter->store(FilterOf(context_, plan_, rows_, coding, key)); });
      }
    }
    Run(works);
  }

  duckdb::buffer_ptr<duckdb::DictionaryEntry> MakeColumn(size_t column) {
    const duckdb::LogicalType& type = plan_.build_types[column];
    const bool has_null_row = plan_.type == duckdb::JoinType::LEFT || plan_.type == duckdb::JoinType::OUTER;
    const size_t size = rows_.Count() + (has_null_row ? 1 : 0);
    auto owned = duckdb::make_uniq<OwnedValues>(size * duckdb::GetTypeIdSize(type.InternalType()), rows_);
    duckdb::Vector values(type, owned->values.Data(), size);
    values.AddAuxiliaryData(std::move(owned));
    FlatVector::SetValidity(values, duckdb::ValidityMask(size));
    ForRanges(rows_.Chunks().size(), [&](RowRange chunks) {
      for (size_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        ScatterValues(rows_.Chunks()[chunk]->data[column], &places_[firsts_[chunk]], values);
      }
    });
    for (size_t chunk = 0; chunk < rows_.Chunks().size(); ++chunk) {
      const duckdb::Vector& source = rows_.Chunks()[chunk]->data[column];
      const duckdb::ValidityMask& valid = FlatVector::Validity(source);
      for (size_t row = 0, count = valid.GetData() != nullptr ? source.size() : 0; row < count; ++row) {
        if (!valid.RowIsValid(row)) FlatVector::ValidityMutable(values).SetInvalid(places_[firsts_[chunk] + row]);
      }
    }
    if (has_null_row) FlatVector::ValidityMutable(values).SetInvalid(rows_.Count());
    auto dictionary = duckdb::make_buffer<duckdb::DictionaryEntry>(std::move(values));
    if (size <= kMostRowsWithId) dictionary->id = duckdb::UUID::ToString(duckdb::UUID::GenerateRandomUUID());
    return dictionary;
  }

 private:
  void Run(const std::vector<Work>& works) const {
    context_.BlockingInterruptCheck();
    if (threads_ == 1 || works.size() == 1) {
      for (const Work& work : works) work();
      return;
    }
    duckdb::TaskExecutor executor(context_);
    for (const Work& work : works) executor.ScheduleTask(duckdb::make_uniq<Task>(executor, work));
    executor.WorkOnTasks();
  }

  void ForRanges(size_t count, const std::function<void(RowRange)>& work) const {
    std::vector<Work> works;
    works.reserve(threads_);
    for (size_t part = 0; part < threads_; ++part) {
      works.emplace_back([&, part] { work({count * part / threads_, count * (part + 1) / threads_}); });
    }
    Run(works);
  }

  duckdb::ClientContext& context_;
  const JoinPlan& plan_;
  const BuildRows& rows_;
  size_t threads_;
  // The number of each chunk's first row.
  std::vector<size_t> firsts_{0};
  engine::Buffer<uint32_t> places_;
};

}  // namespace

JoinTable::JoinTable(duckdb::ClientContext& context, const JoinPlan& plan, BuildRows& rows)
    : size_(rows.Count()),
      has_null_key_(rows.Keys()[0].has_null),
      coding_{rows.Packer().value(), std::vector<std::optional<engine::TextIndex>>(plan.keys.size())},
      columns_(plan.build_types.size()),
      matched_(plan.TracksBuildRows() ? size_ : 0) {
  Builder builder(context, plan, rows);
  for (size_t key = 0; key < plan.keys.size(); ++key) {
    if (plan.keys[key].is_text) coding_.texts[key].emplace(rows.TakeTexts(key), builder.InParallel());
  }
  builder.MakeIndex(coding_, index_);
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (std::ranges::count(plan.outputs.build, column) > 0 ||
        std::ranges::count(plan.residual_columns, JoinColumn{true, column}) > 0) {
      columns_[column] = builder.MakeColumn(column);
    }
  }
  rows.FreeChunks();
}

}  // namespace fulmar::sql
