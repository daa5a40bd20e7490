#include "server/postgres/binary_format.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <iterator>
#include <limits>
#include <span>

#include "server/postgres/binary_numeric.h"
#include "server/postgres/type_oids.h"
#include "server/postgres/wire.h"

namespace fulmar::server::postgres {
namespace {

using sql::TypeId;

// PostgreSQL counts from 2000, and its infinities are the ends of the integer's range.
constexpr int32_t kEpochDays = 10'957;
constexpr int64_t kMicrosecondsPerDay = 86'400'000'000;
constexpr int64_t kEpochMicroseconds = kEpochDays * kMicrosecondsPerDay;

constexpr int32_t kMaxOffsetSeconds = 16 * 3600 - 1;
constexpr int32_t kMaxArrayDimensions = 6;
constexpr size_t kUuidBytes = 16;
constexpr char kJsonbVersion = 1;

// Adds `shift` to a finite date or timestamp, which must stay finite.
template <typename T>
T Shifted(T value, T shift) {
  constexpr T kLargest = std::numeric_limits<T>::max();
  T sum = 0;
  if (__builtin_add_overflow(value, shift, &sum) || sum >= kLargest || sum <= -kLargest) {
    throw Error(sqlstate::kDateTimeOverflow, "date or timestamp out of range");
  }
  return sum;
}

template <typename T>
void AppendSinceEpoch(int64_t value, T epoch, std::string& out) {
  if (value == sql::kInfinity) return Append<T>(std::numeric_limits<T>::max(), out);
  if (value == -sql::kInfinity) return Append<T>(std::numeric_limits<T>::min(), out);
  Append<T>(Shifted<T>(static_cast<T>(value), -epoch), out);
}

template <typename T>
int64_t ReadSinceEpoch(WireReader& reader, T epoch) {
  const T value = reader.Read<T>();
  if (value == std::numeric_limits<T>::max()) return sql::kInfinity;
  if (value == std::numeric_limits<T>::min()) return -sql::kInfinity;
  return Shifted(value, epoch);
}

int64_t ReadTime(WireReader& reader) {
  const auto time = reader.Read<int64_t>();
  if (time < 0 || time > kMicrosecondsPerDay) throw Error(sqlstate::kDateTimeOverflow, "time out of range");
  return time;
}

// The zone is given in seconds west of Greenwich.
sql::Zoned ReadZonedTime(WireReader& reader) {
  const int64_t time = ReadTime(reader);
  const auto west = reader.Read<int32_t>();
  if (west < -kMaxOffsetSeconds || west > kMaxOffsetSeconds) {
    throw Error(sqlstate::kDateTimeOverflow, "time zone displacement out of range");
  }
  return {time, -west};
}

void AppendUuid(std::string text, std::string& out) {
  std::erase(text, '-');
  for (size_t i = 0; i + 1 < text.size(); i += 2) {
    uint8_t byte = 0;
    std::from_chars(&text[i], &text[i] + 2, byte, 16);
    out += static_cast<char>(byte);
  }
}

std::string ReadUuid(WireReader& reader) {
  std::string text;
  for (size_t i = 0; i < kUuidBytes; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    fmt::format_to(std::back_inserter(text), "{:02x}", reader.Read<uint8_t>());
  }
  return text;
}

void AppendBits(std::string_view bits, std::string& out) {
  Append<uint32_t>(bits.size(), out);
  for (size_t i = 0; i < bits.size(); ++i) {
    if (i % 8 == 0) out += '\0';
    if (bits[i] == '1') out.back() = static_cast<char>(out.back() | 0x80 >> i % 8);
  }
}

std::string ReadBits(WireReader& reader) {
  const size_t count = reader.Read<uint32_t>();
  const std::string_view bytes = reader.Bytes((count + 7) / 8);
  std::string bits;
  for (size_t i = 0; i < count; ++i) bits += (bytes[i / 8] & 0x80 >> i % 8) != 0 ? '1' : '0';
  return bits;
}

void AppendArray(const sql::List& elements, sql::Type element_type, std::string& out) {
  Append<int32_t>(elements.empty() ? 0 : 1, out);
  Append<int32_t>(std::ranges::any_of(elements, &sql::Value::IsNull) ? 1 : 0, out);
  Append<Oid>(OidOf(element_type), out);
  if (elements.empty()) return;
  Append<uint32_t>(elements.size(), out);
  Append<int32_t>(1, out);  // The first index.
  for (const sql::Value& element : elements) AppendBinaryField(element, element_type, out);
}

sql::List ReadElements(WireReader& reader, std::span<const uint32_t> lengths, sql::Type type) {
  sql::List elements;
  // Each element takes at least the four bytes of its size, whatever the length claims.
  if (lengths.size() == 1) elements.reserve(std::min<size_t>(lengths.front(), reader.Remaining() / sizeof(int32_t)));
  while (elements.size() < lengths.front()) {
    if (lengths.size() > 1) {
      elements.emplace_back(ReadElements(reader, lengths.subspan(1), type));
    } else if (const auto size = reader.Read<int32_t>(); type.id == TypeId::kInt64 && size == sizeof(int64_t)) {
      // Batches of keys and counts come so, and this is several times as fast.
      elements.emplace_back(reader.Read<int64_t>());
    } else {
      elements.push_back(size == -1 ? sql::Value() : ParseBinary(reader.Bytes(size), type));
    }
  }
  return elements;
}

sql::List ReadArray(WireReader& reader, TypeId id) {
  const auto dimensions = reader.Read<int32_t>();
  reader.Read<int32_t>();  // Whether there are nulls.
  const auto oid = reader.Read<Oid>();
  if (dimensions < 0 || dimensions > kMaxArrayDimensions) {
    throw Error(sqlstate::kBadBinary, "invalid number of dimensions: {}", dimensions);
  }
  std::vector<uint32_t> lengths;
  while (std::ssize(lengths) < dimensions) {
    lengths.push_back(reader.Read<uint32_t>());
    reader.Read<int32_t>();  // The first index.
  }
  // With no empty dimension, every step of the reading uses up bytes.
  if (lengths.empty() || std::ranges::count(lengths, 0) > 0) return {};
  if (TypeOf(oid) != sql::Type{.id = id}) throw Error(sqlstate::kBadBinary, "wrong element type {} in an array", oid);
  return ReadElements(reader, lengths, {.id = id});
}

void AppendScalar(const sql::Value& value, TypeId id, std::string& out) {
  switch (id) {
    case TypeId::kBoolean:
      return Append<uint8_t>(value.As<bool>() ? 1 : 0, out);
    case TypeId::kInt16:
      return Append<int16_t>(static_cast<int16_t>(value.As<int64_t>()), out);
    case TypeId::kInt32:
      return Append<int32_t>(static_cast<int32_t>(value.As<int64_t>()), out);
    case TypeId::kInt64:
    case TypeId::kTime:
      return Append<int64_t>(value.As<int64_t>(), out);
    case TypeId::kFloat:
      return Append<uint32_t>(std::bit_cast<uint32_t>(static_cast<float>(value.As<double>())), out);
    case TypeId::kDouble:
      return Append<uint64_t>(std::bit_cast<uint64_t>(value.As<double>()), out);
    case TypeId::kNumeric:
      return AppendNumeric(value.As<std::string>(), out);
    case TypeId::kBits:
      return AppendBits(value.As<std::string>(), out);
    case TypeId::kUuid:
      return AppendUuid(value.As<std::string>(), out);
    case TypeId::kDate:
      return AppendSinceEpoch(value.As<int64_t>(), kEpochDays, out);
    case TypeId::kTimeTz:
      Append<int64_t>(value.As<sql::Zoned>().microseconds, out);
      return Append<int32_t>(-value.As<sql::Zoned>().offset_seconds, out);
    case TypeId::kTimestamp:
      return AppendSinceEpoch(value.As<int64_t>(), kEpochMicroseconds, out);
    case TypeId::kTimestampTz:
      return AppendSinceEpoch(value.As<sql::Zoned>().microseconds, kEpochMicroseconds, out);
    case TypeId::kInterval:
      Append<int64_t>(value.As<sql::Interval>().microseconds, out);
      Append<int32_t>(value.As<sql::Interval>().days, out);
      return Append<int32_t>(value.As<sql::Interval>().months, out);
    default:
      out += value.As<std::string>();
  }
}

sql::Value ReadScalar(WireReader& reader, TypeId id) {
  switch (id) {
    case TypeId::kBoolean:
      return reader.Read<uint8_t>() != 0;
    case TypeId::kInt16:
      return int64_t{reader.Read<int16_t>()};
    case TypeId::kInt32:
      return int64_t{reader.Read<int32_t>()};
    case TypeId::kInt64:
      return reader.Read<int64_t>();
    case TypeId::kFloat:
      return double{std::bit_cast<float>(reader.Read<uint32_t>())};
    case TypeId::kDouble:
      return std::bit_cast<double>(reader.Read<uint64_t>());
    case TypeId::kNumeric:
      return ReadNumeric(reader);
    case TypeId::kBits:
      return ReadBits(reader);
    case TypeId::kUuid:
      return ReadUuid(reader);
    case TypeId::kDate:
      return ReadSinceEpoch(reader, kEpochDays);
    case TypeId::kTime:
      return ReadTime(reader);
    case TypeId::kTimeTz:
      return ReadZonedTime(reader);
    case TypeId::kTimestamp:
      return ReadSinceEpoch(reader, kEpochMicroseconds);
    case TypeId::kTimestampTz:
      return sql::Zoned{ReadSinceEpoch(reader, kEpochMicroseconds)};
    case TypeId::kInterval: {
      const auto microseconds = reader.Read<int64_t>();
      const auto days = reader.Read<int32_t>();
      return sql::Interval{reader.Read<int32_t>(), days, microseconds};
    }
    default: {
      std::string_view bytes = reader.Bytes(reader.Remaining());
      // A jsonb is its text after a version byte, with which no JSON starts.
      if (id == TypeId::kJson && bytes.starts_with(kJsonbVersion)) bytes.remove_prefix(1);
      return std::string(bytes);
    }
  }
}

}  // namespace

void AppendBinaryField(const sql::Value& value, sql::Type type, std::string& out) {
  if (value.IsNull()) return Append<int32_t>(-1, out);
  AppendSized(out, [&] {
    if (type.is_array) {
      AppendArray(value.As<sql::List>(), sql::ElementOf(type), out);
    } else if (type == sql::kCharType && value.As<std::string>().empty()) {
      out += '\0';
    } else {
      AppendScalar(value, type.id, out);
    }
  });
}

sql::Value ParseBinary(std::string_view bytes, sql::Type type) {
  WireReader reader(bytes, sqlstate::kBadBinary);
  sql::Value value = type.is_array ? sql::Value(ReadArray(reader, type.id)) : ReadScalar(reader, type.id);
  reader.ExpectEnd();
  return value;
}

}  // namespace fulmar::server::postgres
