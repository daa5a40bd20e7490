#include "sql/native/join/prober.h"

#include <duckdb/common/types/sel_cache.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/main/client_context.hpp>

namespace fulmar::sql {

using duckdb::DataChunk;
using duckdb::JoinType;
using duckdb::OperatorResultType;
using format::kBlockRows;

Prober::Prober(duckdb::ClientContext& context, const JoinPlan& plan, const JoinTable& table)
    : context_(context), plan_(plan), table_(table), keys_(context, plan, &JoinPlan::Key::probe) {
  if (plan.residual == nullptr) return;
  residual_.emplace(context, *plan.residual);
  residual_input_.InitializeEmpty(plan.residual_types);
}

OperatorResultType Prober::Execute(DataChunk& input, DataChunk& output) {
  if (!std::exchange(has_started_, true)) Start(input);
  if (plan_.type == JoinType::LEFT && !residual_ && table_.Index().IsUnique()) {
    GiveEachRowOnce(input, output);
    has_started_ = false;
    return OperatorResultType::NEED_MORE_INPUT;
  }
  while (next_ < found_) {
    context_.InterruptCheck();
    size_t pairs = NextPairs();
    pairs_are_rows_ = table_.Index().IsUnique() && pairs == input.size();
    if (residual_ && pairs > 0) pairs = KeepPassing(input, pairs);
    Track(pairs);
    if (pairs == 0 || !plan_.GivesPairs()) continue;
    Give(input, pairs, output);
    has_started_ = next_ < found_ || plan_.TracksProbeRows();
    return has_started_ ? OperatorResultType::HAVE_MORE_OUTPUT : OperatorResultType::NEED_MORE_INPUT;
  }
  if (plan_.TracksProbeRows()) GiveTracked(input, output);
  has_started_ = false;
  return OperatorResultType::NEED_MORE_INPUT;
}

void Prober::Start(DataChunk& input) {
  format::BlockArray<uint64_t> packed;
  keys_.Evaluate(input);
  keys_.PackProbed(table_.Coding(), packed.data());
  const engine::JoinIndex& index = table_.Index();
  found_ = index.Find(std::span(packed).first(input.size()), found_rows_.data(), begins_.data());
  next_ = 0;
  if (plan_.TracksProbeRows()) std::fill_n(is_matched_.begin(), input.size(), 0);
  if (index.IsUnique()) return;
  if (!residual_ && !plan_.GivesPairs()) return TrackAllOfEachKey();
  for (size_t i = 0; i < found_; ++i) {
    const format::RowRange places = index.PlacesOf(begins_[i]);
    begins_[i] = places.begin;
    ends_[i] = places.end;
  }
}

// With no residual all rows of a key match alike, so no pairs are needed to tell which do.
void Prober::TrackAllOfEachKey() {
  const bool tracks_build_rows = plan_.TracksBuildRows();
  for (; next_ < found_; ++next_) {
    is_matched_[found_rows_[next_]] = 1;
    if (!tracks_build_rows) continue;
    const format::RowRange places = table_.Index().PlacesOf(begins_[next_]);
    if (table_.IsMatched(places.begin)) continue;
    for (size_t place = places.begin; place < places.end; ++place) table_.Match(place);
  }
}

size_t Prober::NextPairs() {
  if (!table_.Index().IsUnique()) {
    return plan_.GivesPairs() || plan_.TracksBuildRows() ? NextPairsByRow() : NextPairOfEachRow();
  }
  std::copy_n(found_rows_.begin(), found_, pair_rows_.data());
  std::copy_n(begins_.begin(), found_, pair_places_.data());
  return next_ = found_;
}

size_t Prober::NextPairsByRow() {
  constexpr uint32_t kStep = 4;
  duckdb::sel_t* rows = pair_rows_.data();
  duckdb::sel_t* places = pair_places_.data();
  size_t pairs = 0;
  while (next_ < found_ && pairs < kBlockRows) {
    const uint32_t row = found_rows_[next_];
    const uint32_t begin = begins_[next_];
    const uint32_t count = std::min<uint32_t>(ends_[next_] - begin, kBlockRows - pairs);
    // Writing too many spares most keys a mispredicted branch.
    for (uint32_t done = 0; done < count; done += kStep) {
      for (uint32_t i = 0; i < kStep; ++i) rows[pairs + done + i] = row;
      for (uint32_t i = 0; i < kStep; ++i) places[pairs + done + i] = begin + done + i;
    }
    pairs += count;
    begins_[next_] += count;
    next_ += begin + count == ends_[next_] ? 1 : 0;
  }
  if (plan_.GivesPairs()) return pairs;
  size_t unmatched = 0;
  for (size_t i = 0; i < pairs; ++i) {
    rows[unmatched] = rows[i];
    places[unmatched] = places[i];
    unmatched += table_.IsMatched(places[i]) ? 0 : 1;
  }
  return unmatched;
}

// Where one match settles a row, its other places are never tried.
size_t Prober::NextPairOfEachRow() {
  size_t pairs = 0;
  for (size_t i = 0; i < found_; ++i) {
    if (is_matched_[found_rows_[i]] != 0 || begins_[i] == ends_[i]) continue;
    pair_rows_.set_index(pairs, found_rows_[i]);
    pair_places_.set_index(pairs, begins_[i]);
    found_rows_[pairs] = found_rows_[i];
    begins_[pairs] = begins_[i] + 1;
    ends_[pairs++] = ends_[i];
  }
  return found_ = pairs;
}

size_t Prober::KeepPassing(DataChunk& input, size_t pairs) {
  for (size_t i = 0; i < plan_.residual_columns.size(); ++i) {
    const auto [is_build, position] = plan_.residual_columns[i];
    if (is_build) {
      table_.Read(position, pair_places_, pairs, residual_input_.data[i]);
    } else {
      residual_input_.data[i].Slice(input.data[position], pair_rows_, pairs);
    }
  }
  residual_input_.SetChildCardinality(pairs);
  const size_t count = residual_->SelectExpression(residual_input_, passing_);
  if (count == pairs) return pairs;
  // An OR can list the rows that pass out of order.
  duckdb::sel_t* passing = passing_.data();
  if (!std::is_sorted(passing, passing + count)) std::sort(passing, passing + count);
  for (size_t i = 0; i < count; ++i) {
    pair_rows_.set_index(i, pair_rows_.get_index(passing[i]));
    pair_places_.set_index(i, pair_places_.get_index(passing[i]));
  }
  pairs_are_rows_ = false;
  return count;
}

void Prober::Track(size_t pairs) {
  if (plan_.TracksProbeRows()) {
    for (const duckdb::sel_t row : std::span(pair_rows_.data(), pairs)) is_matched_[row] = 1;
  }
  if (plan_.TracksBuildRows()) {
    // Writing only what changes leaves the other cores their copies.
    for (const duckdb::sel_t place : std::span(pair_places_.data(), pairs)) {
      if (!table_.IsMatched(place)) table_.Match(place);
    }
  }
}

void Prober::Give(DataChunk& input, size_t pairs, DataChunk& output) {
  duckdb::SelCache cache;
  auto target = output.data.begin();
  for (const size_t column : plan_.outputs.probe) {
    target->Reference(input.data[column]);
    if (!pairs_are_rows_) target->Slice(pair_rows_, pairs, cache);
    ++target;
  }
  for (const size_t column : plan_.outputs.build) table_.Read(column, pair_places_, pairs, *target++);
  output.SetChildCardinality(pairs);
}

void Prober::GiveTracked(DataChunk& input, DataChunk& output) {
  if (plan_.type == JoinType::MARK) return GiveMarks(input, output);
  const uint8_t wanted = plan_.type == JoinType::SEMI ? 1 : 0;
  duckdb::sel_t* rows = pair_rows_.data();
  size_t count = 0;
  for (size_t row = 0, size = input.size(); row < size; ++row) {
    rows[count] = row;
    count += is_matched_[row] == wanted ? 1 : 0;
  }
  if (count == 0) return;
  if (plan_.GivesPairs()) std::fill_n(pair_places_.data(), count, table_.NullPlace());
  pairs_are_rows_ = count == input.size();
  Give(input, count, output);
}

void Prober::GiveMarks(DataChunk& input, DataChunk& output) {
  duckdb::Vector& marks = output.data.back();
  const size_t count = input.size();
  std::copy_n(is_matched_.begin(), count, duckdb::FlatVector::GetDataMutable<bool>(marks));
  // As for IN: with nothing to compare with it is FALSE, and otherwise a NULL on either side leaves a miss unknown.
  if (!plan_.keys[0].matches_null && table_.Size() > 0 && (table_.HasNullKey() || keys_.Nulls() != nullptr)) {
    for (size_t row = 0; row < count; ++row) {
      if (is_matched_[row] == 0 && (table_.HasNullKey() || keys_.Nulls()[row] != 0)) {
        duckdb::FlatVector::ValidityMutable(marks).SetInvalid(row);
      }
    }
  }
  pairs_are_rows_ = true;
  Give(input, count, output);
}

void Prober::GiveEachRowOnce(DataChunk& input, DataChunk& output) {
  duckdb::sel_t* places = pair_places_.data();
  std::fill_n(places, input.size(), table_.NullPlace());
  for (size_t i = 0; i < found_; ++i) places[found_rows_[i]] = begins_[i];
  pairs_are_rows_ = true;
  Give(input, input.size(), output);
}

}  // namespace fulmar::sql
