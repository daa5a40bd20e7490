// A sample is stored with its rise and the seconds since the one before it. Those add up over any buckets, so rates
// stay exact however rows are later combined. The table `latest` has what that needs of each series. It changes in the
// same transaction as the samples, so of two requests that race with one series, one conflicts and is run again.
#include "sql/monitoring/samples.h"

#include <algorithm>
#include <cmath>
#include <duckdb/common/types/timestamp.hpp>
#include <utf8proc_wrapper.hpp>

#include "sql/monitoring/counter.h"
#include "sql/monitoring/sample_tables.h"
#include "sql/monitoring/series_ids.h"
#include "sql/session/procedure.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;

constexpr size_t kMostDescribedBytes = 300;

struct Arrival {
  int64_t series_id = 0;
  Sample sample;
  const Series* series = nullptr;
};

// A row of `latest`. Rises are counted from the last value that was finite.
struct Latest {
  std::optional<Sample> last;
  std::optional<Sample> finite;
};

duckdb::Value Instant(int64_t microseconds) { return duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(microseconds)); }

duckdb::Value Number(std::optional<double> value) {
  return value ? duckdb::Value::DOUBLE(*value) : duckdb::Value(LogicalType::DOUBLE);
}

bool HaveOneValue(const Sample& one, const Sample& other) {
  return one.value == other.value || (std::isnan(one.value.value_or(0)) && std::isnan(other.value.value_or(0)));
}

// By series, and then by time.
std::vector<Arrival> InOrder(std::span<const Series> series, std::span<const int64_t> ids) {
  std::vector<Arrival> arrivals;
  for (size_t i = 0; i < series.size(); ++i) {
    for (const Sample& sample : series[i].samples) arrivals.push_back({ids[i], sample, &series[i]});
  }
  std::ranges::stable_sort(arrivals, {},
                           [](const Arrival& each) { return std::pair(each.series_id, each.sample.microseconds); });
  return arrivals;
}

std::vector<std::optional<Sample>> ReadSamples(const SeriesRows& rows, const char* time, const char* value) {
  const std::vector<std::optional<int64_t>> times = rows.Read(time, LogicalType::TIMESTAMP_TZ);
  const std::vector<std::optional<int64_t>> values = rows.Read(value, LogicalType::DOUBLE);
  std::vector<std::optional<Sample>> samples(times.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    if (times[i]) samples[i] = {*times[i], values[i] ? std::optional(std::bit_cast<double>(*values[i])) : std::nullopt};
  }
  return samples;
}

// One attempt at one request.
class SampleWriter {
 public:
  SampleWriter(Connection& connection, const std::string& schema) : connection_(connection), schema_(schema) {}

  SampleCounts Write(std::span<const Series> series) && {
    const std::vector<Arrival> arrivals = InOrder(series, RegisterSeries(connection_, schema_, series));
    std::vector<int64_t> ids;
    for (const Arrival& arrival : arrivals) {
      if (ids.empty() || ids.back() != arrival.series_id) ids.push_back(arrival.series_id);
    }
    const SeriesRows rows(connection_, schema_, kLatestTable, ids);
    const auto last = ReadSamples(rows, "ts", "value");
    const auto finite = ReadSamples(rows, "finite_ts", "finite_value");
    for (size_t i = 0; i < ids.size(); ++i) {
      AddSeries(std::ranges::equal_range(arrivals, ids[i], {}, &Arrival::series_id), {last[i], finite[i]});
    }
    samples_.InsertInto(schema_, kSamplesTable);
    latest_.InsertInto(schema_, kLatestTable);
    JudgeEarlier();
    return std::move(counts_);
  }

 private:
  void AddSeries(std::span<const Arrival> arrivals, Latest latest) {
    const uint64_t stored_before = counts_.stored;
    for (const Arrival& arrival : arrivals) {
      const Sample& sample = arrival.sample;
      if (!latest.last || sample.microseconds > latest.last->microseconds) {
        AddSample(arrival, latest);
      } else if (sample.microseconds == latest.last->microseconds && HaveOneValue(sample, *latest.last)) {
        ++counts_.repeated;
      } else {
        earlier_.push_back(&arrival);
      }
    }
    if (counts_.stored == stored_before) return;
    const Sample& last = latest.last.value();
    latest_.Add({duckdb::Value::BIGINT(arrivals.front().series_id), Instant(last.microseconds), Number(last.value),
                 latest.finite ? Instant(latest.finite->microseconds) : duckdb::Value(LogicalType::TIMESTAMP_TZ),
                 Number(latest.finite ? latest.finite->value : std::nullopt)});
  }

  void AddSample(const Arrival& arrival, Latest& latest) {
    const Sample& sample = arrival.sample;
    std::optional<double> increase;
    std::optional<double> seconds;
    if (sample.value && std::isfinite(*sample.value)) {
      if (latest.finite && latest.finite->value) {
        increase = CounterRise(*latest.finite->value, *sample.value);
        seconds = static_cast<double>(sample.microseconds - latest.finite->microseconds) / kMicrosecondsPerSecond;
      }
      latest.finite = sample;
    }
    latest.last = sample;
    samples_.Add({duckdb::Value::BIGINT(arrival.series_id), Instant(sample.microseconds), Number(sample.value),
                  duckdb::Value::BOOLEAN(!sample.value), duckdb::Value::BIGINT(sample.value ? 1 : 0), Number(increase),
                  Number(seconds)});
    ++counts_.stored;
  }

  // A sample that is not the latest is either a retry, and so is in the table, or out of order.
  void JudgeEarlier() {
    if (earlier_.empty()) return;
    NewRows rows(connection_, {{"series_id", LogicalType::BIGINT},
                               {"ts", LogicalType::TIMESTAMP_TZ},
                               {"value", LogicalType::DOUBLE},
                               {"number", LogicalType::UBIGINT}});
    for (size_t i = 0; i < earlier_.size(); ++i) {
      const auto& [id, sample, series] = *earlier_[i];
      rows.Add(
          {duckdb::Value::BIGINT(id), Instant(sample.microseconds), Number(sample.value), duckdb::Value::UBIGINT(i)});
    }
    const auto found =
        rows.Query(fmt::format("SELECT sent.number FROM {} stored JOIN new_rows sent USING (series_id, ts) "
                               "WHERE stored.value IS NOT DISTINCT FROM sent.value",
                               FullName(schema_, kSamplesTable)));
    while (const auto chunk = found->Fetch()) {
      for (size_t row = 0; row < chunk->size(); ++row) earlier_[chunk->GetValue(0, row).GetValue<uint64_t>()] = nullptr;
    }
    counts_.repeated += std::erase(earlier_, nullptr);
    if (earlier_.empty()) return;
    counts_.Refuse(
        earlier_.size(),
        fmt::format("the sample of {} at {} UTC is out of order: the series has another at that time or later",
                    earlier_.front()->series->Describe(),
                    duckdb::Timestamp::ToString(duckdb::timestamp_t(earlier_.front()->sample.microseconds))));
  }

  Connection& connection_;
  const std::string& schema_;
  NewRows samples_{connection_,
                   {{"series_id", LogicalType::BIGINT},
                    {"ts", LogicalType::TIMESTAMP_TZ},
                    {"value", LogicalType::DOUBLE},
                    {"stale", LogicalType::BOOLEAN},
                    {"n", LogicalType::BIGINT},
                    {"increase", LogicalType::DOUBLE},
                    {"seconds", LogicalType::DOUBLE}}};
  NewRows latest_{connection_,
                  {{"series_id", LogicalType::BIGINT},
                   {"ts", LogicalType::TIMESTAMP_TZ},
                   {"value", LogicalType::DOUBLE},
                   {"finite_ts", LogicalType::TIMESTAMP_TZ},
                   {"finite_value", LogicalType::DOUBLE}}};
  std::vector<const Arrival*> earlier_;
  SampleCounts counts_;
};

}  // namespace

std::string Series::Describe() const {
  std::string text = fmt::format("{}{{", name);
  for (const Label& label : labels) {
    text += fmt::format(R"({}{}="{}")", &label == labels.data() ? "" : ",", label.name, label.value);
  }
  text += '}';
  if (text.size() > kMostDescribedBytes) text.erase(kMostDescribedBytes).append("...");
  duckdb::Utf8Proc::MakeValid(text.data(), text.size());
  return text;
}

void SampleCounts::Refuse(uint64_t count, std::string_view reason) {
  if (refused == 0) first_refusal = reason;
  refused += count;
}

SampleCounts StoreSamples(Session& session, const std::string& schema, std::span<const Series> series) {
  CreateSampleTables(session, schema);
  SampleCounts counts;
  if (series.empty()) return counts;
  RunProcedure(session, [&](Connection& connection) { counts = SampleWriter(connection, schema).Write(series); });
  return counts;
}

}  // namespace fulmar::sql
