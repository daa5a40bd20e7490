#include "store/hdfs/native/protobuf.h"

#include <endian.h>
#include <google/protobuf/unknown_field_set.h>

#include "base/byte_codec.h"
#include "store/errors.h"

namespace fulmar::store {
namespace {

using google::protobuf::UnknownField;

enum WireType : uint8_t { kVarying = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };

void PutKey(int field, WireType type, std::string& out) { PutNumber((field << 3) | type, out); }

template <typename Value>
Value Last(std::vector<Value> values, int field) {
  if (values.empty()) throw Error(kUnavailable, "a message from HDFS lacks its field {}", field);
  return std::move(values.back());
}

}  // namespace

ProtoWriter& ProtoWriter::Number(int field, uint64_t value) {
  PutKey(field, kVarying, bytes_);
  PutNumber(value, bytes_);
  return *this;
}

ProtoWriter& ProtoWriter::Signed(int field, int64_t value) { return Number(field, (value << 1) ^ (value >> 63)); }

ProtoWriter& ProtoWriter::Fixed32(int field, uint32_t value) {
  PutKey(field, kFourBytes, bytes_);
  value = htole32(value);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

ProtoWriter& ProtoWriter::Fixed64(int field, uint64_t value) {
  PutKey(field, kEightBytes, bytes_);
  value = htole64(value);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

ProtoWriter& ProtoWriter::Bytes(int field, std::string_view bytes) {
  PutKey(field, kCounted, bytes_);
  PutBytes(bytes, bytes_);
  return *this;
}

std::string ProtoWriter::Delimited() const {
  std::string delimited;
  PutBytes(bytes_, delimited);
  return delimited;
}

ProtoReader::ProtoReader(std::string_view bytes) : fields_(std::make_shared<google::protobuf::UnknownFieldSet>()) {
  if (!fields_->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw Error(kUnavailable, "a message from HDFS is malformed");
  }
}

bool ProtoReader::Has(int field) const {
  for (int index = 0; index < fields_->field_count(); ++index) {
    if (fields_->field(index).number() == field) return true;
  }
  return false;
}

uint64_t ProtoReader::Number(int field) const { return Last(AllNumbers(field), field); }

int64_t ProtoReader::Signed(int field) const {
  const uint64_t folded = Number(field);
  return static_cast<int64_t>((folded >> 1) ^ -(folded & 1));
}

std::string ProtoReader::Bytes(int field) const { return Last(AllBytes(field), field); }

std::vector<uint64_t> ProtoReader::AllNumbers(int field) const {
  std::vector<uint64_t> numbers;
  for (int index = 0; index < fields_->field_count(); ++index) {
    const UnknownField& each = fields_->field(index);
    if (each.number() != field) continue;
    if (each.type() == UnknownField::TYPE_VARINT) numbers.push_back(each.varint());
    if (each.type() == UnknownField::TYPE_FIXED32) numbers.push_back(each.fixed32());
    if (each.type() == UnknownField::TYPE_FIXED64) numbers.push_back(each.fixed64());
  }
  return numbers;
}

std::vector<std::string> ProtoReader::AllBytes(int field) const {
  std::vector<std::string> values;
  for (int index = 0; index < fields_->field_count(); ++index) {
    const UnknownField& each = fields_->field(index);
    if (each.number() == field && each.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
      values.emplace_back(each.length_delimited());
    }
  }
  return values;
}

}  // namespace fulmar::store
