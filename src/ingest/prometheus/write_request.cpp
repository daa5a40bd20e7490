#include "ingest/prometheus/write_request.h"

#include <google/protobuf/io/coded_stream.h>
#include <snappy.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

namespace fulmar::ingest {
namespace {

using google::protobuf::io::CodedInputStream;

constexpr size_t kMaxSamples = 500'000;
constexpr size_t kMaxLabels = 1000;
// A sample from the far future would put all later ones of its series out of order.
constexpr std::chrono::hours kMostAhead{1};
constexpr uint64_t kStaleMarker = 0x7ff0000000000002;
constexpr int64_t kMicrosecondsPerMillisecond = 1000;
constexpr std::string_view kNameLabel = "__name__";

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
constexpr uint32_t kWireTypeBits = 3;

constexpr uint32_t Tag(uint32_t number, WireType type) { return number << kWireTypeBits | type; }

// The fields of WriteRequest, TimeSeries, Label and Sample, in Prometheus's prompb/remote.proto and types.proto.
constexpr uint32_t kSeriesField = Tag(1, kDelimited);
constexpr uint32_t kLabelField = Tag(1, kDelimited);
constexpr uint32_t kSampleField = Tag(2, kDelimited);
constexpr uint32_t kExemplarField = Tag(3, kDelimited);
constexpr uint32_t kHistogramField = Tag(4, kDelimited);
constexpr uint32_t kLabelNameField = Tag(1, kDelimited);
constexpr uint32_t kLabelValueField = Tag(2, kDelimited);
constexpr uint32_t kSampleValueField = Tag(1, kFixed64);
constexpr uint32_t kSampleTimeField = Tag(2, kVarint);

struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

bool ReadField(CodedInputStream& input, std::string_view message, Field& field) {
  field.tag = input.ReadTag();
  if (field.tag >> kWireTypeBits == 0) return false;
  switch (field.tag % (1U << kWireTypeBits)) {
    case kVarint:
      return input.ReadVarint64(&field.number);
    case kFixed64:
      return input.ReadLittleEndian64(&field.number);
    case kFixed32:
      return input.Skip(sizeof(uint32_t));
    case kDelimited: {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size)) return false;
      field.bytes = message.substr(input.CurrentPosition(), size);
      return input.Skip(size);
    }
    default:
      return false;
  }
}

template <typename Visit>
void ForEachField(std::string_view message, std::string_view type, const Visit& visit) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size()));
  for (Field field; !input.ExpectAtEnd(); visit(field)) {
    if (!ReadField(input, message, field)) {
      throw Error(sqlstate::kBadData, "the body is not a Protobuf prometheus.WriteRequest: a {} is malformed", type);
    }
  }
}

std::string Unpack(std::string_view body, size_t most_bytes) {
  std::string unpacked;
  if (body.empty()) return unpacked;
  size_t size = 0;
  if (snappy::GetUncompressedLength(body.data(), body.size(), &size) && size > most_bytes) {
    throw Error(sqlstate::kLimitExceeded, "the body unpacks to over the limit of {} bytes",
                fmt::group_digits(most_bytes));
  }
  // Checked first, so that a few bytes can't claim much memory.
  if (!snappy::IsValidCompressedBuffer(body.data(), body.size()) ||
      !snappy::Uncompress(body.data(), body.size(), &unpacked)) {
    throw Error(sqlstate::kBadData, "the body is not in Snappy's block format");
  }
  return unpacked;
}

// One with an empty value is left out, since to Prometheus it is the same as none.
void AddLabel(std::string_view message, std::vector<sql::Label>& labels) {
  sql::Label label;
  ForEachField(message, "Label", [&](const Field& field) {
    if (field.tag == kLabelNameField) label.name = field.bytes;
    if (field.tag == kLabelValueField) label.value = field.bytes;
  });
  if (!label.value.empty() && labels.size() <= kMaxLabels) labels.push_back(label);
}

// Sorts the labels, and moves the name out from among them. Returns what is wrong with them, or nothing.
std::string TidyLabels(sql::Series& series) {
  std::vector<sql::Label>& labels = series.labels;
  if (labels.empty()) return "it has no labels";
  if (labels.size() > kMaxLabels) return fmt::format("it has over {} labels", kMaxLabels);
  std::ranges::sort(labels, {}, &sql::Label::name);
  if (labels.front().name.empty()) return "a label has no name";
  if (std::ranges::adjacent_find(labels, {}, &sql::Label::name) != labels.end()) return "it has a label twice";
  try {
    for (const sql::Label& label : labels) {
      sql::CheckEncoding(label.name);
      sql::CheckEncoding(label.value);
    }
  } catch (const Error&) {
    return "a label is not UTF-8";
  }
  if (const auto name = std::ranges::find(labels, kNameLabel, &sql::Label::name); name != labels.end()) {
    series.name = name->value;
    labels.erase(name);
  }
  return "";
}

// Only the first reason is kept, so the others are not worth putting into words.
void Refuse(const sql::Series& series, uint64_t samples, std::string_view fault, sql::SampleCounts& counts) {
  counts.Refuse(samples, counts.refused == 0 ? fmt::format("in the series {}, {}", series.Describe(), fault) : "");
}

int64_t LatestMilliseconds() {
  const auto latest = std::chrono::system_clock::now() + kMostAhead;
  return std::chrono::floor<std::chrono::milliseconds>(latest.time_since_epoch()).count();
}

}  // namespace

WriteRequest::WriteRequest(std::string_view body, size_t most_bytes)
    : latest_milliseconds_(LatestMilliseconds()), unpacked_(Unpack(body, most_bytes)) {
  ForEachField(unpacked_, "WriteRequest", [&](const Field& field) {
    if (field.tag == kSeriesField) AddSeries(field.bytes);
  });
}

void WriteRequest::AddSeries(std::string_view message) {
  sql::Series series;
  size_t samples = 0;
  ForEachField(message, "TimeSeries", [&](const Field& field) {
    if (field.tag == kLabelField) AddLabel(field.bytes, series.labels);
    if (field.tag == kSampleField || field.tag == kExemplarField || field.tag == kHistogramField) ++samples;
  });
  if (samples == 0) return;
  sample_count_ += samples;
  if (sample_count_ > kMaxSamples) {
    throw Error(sqlstate::kLimitExceeded, "the request has over {} samples", fmt::group_digits(kMaxSamples));
  }
  if (const std::string fault = TidyLabels(series); !fault.empty()) return Refuse(series, samples, fault, refusals_);

  ForEachField(message, "TimeSeries", [&](const Field& field) {
    if (field.tag == kSampleField) AddSample(field.bytes, series);
    if (field.tag == kExemplarField) {
      Refuse(series, 1, "exemplars are not supported; turn off send_exemplars", refusals_);
    }
    if (field.tag == kHistogramField) {
      Refuse(series, 1, "native histograms are not supported; turn off send_native_histograms", refusals_);
    }
  });
  if (!series.samples.empty()) series_.push_back(std::move(series));
}

void WriteRequest::AddSample(std::string_view message, sql::Series& series) {
  uint64_t bits = 0;
  int64_t milliseconds = 0;
  ForEachField(message, "Sample", [&](const Field& field) {
    if (field.tag == kSampleValueField) bits = field.number;
    if (field.tag == kSampleTimeField) milliseconds = static_cast<int64_t>(field.number);
  });
  if (milliseconds < 0 || milliseconds > latest_milliseconds_) {
    const std::string fault = fmt::format(
        "the timestamp {} is before 1970 or over an hour from now; it must be in milliseconds", milliseconds);
    return Refuse(series, 1, fault, refusals_);
  }
  series.samples.push_back({milliseconds * kMicrosecondsPerMillisecond,
                            bits == kStaleMarker ? std::nullopt : std::optional(std::bit_cast<double>(bits))});
}

}  // namespace fulmar::ingest
