#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class UnknownFieldSet;
}  // namespace google::protobuf

namespace fulmar::store {

// Builds a Protocol Buffers message, field by field.
class ProtoWriter {
 public:
  // For any unsigned or plain integer, a flag or an enumeration.
  ProtoWriter& Number(int field, uint64_t value);
  // For sint32 and sint64.
  ProtoWriter& Signed(int field, int64_t value);
  ProtoWriter& Fixed32(int field, uint32_t value);
  ProtoWriter& Fixed64(int field, uint64_t value);
  ProtoWriter& Bytes(int field, std::string_view bytes);
  ProtoWriter& Message(int field, const ProtoWriter& message) { return Bytes(field, message.bytes_); }

  const std::string& Encoded() const { return bytes_; }
  // After its length.
  std::string Delimited() const;

 private:
  std::string bytes_;
};

// A message from a server. One that is malformed, or lacks a field that is asked for, throws kUnavailable.
class ProtoReader {
 public:
  explicit ProtoReader(std::string_view bytes);

  bool Has(int field) const;
  // For a fixed size too.
  uint64_t Number(int field) const;
  uint64_t NumberOr(int field, uint64_t otherwise) const { return Has(field) ? Number(field) : otherwise; }
  int64_t Signed(int field) const;
  std::string Bytes(int field) const;
  std::string BytesOrEmpty(int field) const { return Has(field) ? Bytes(field) : ""; }
  ProtoReader Message(int field) const { return ProtoReader(Bytes(field)); }

  // Of a repeated field, which is not packed.
  std::vector<uint64_t> AllNumbers(int field) const;
  std::vector<std::string> AllBytes(int field) const;

 private:
  std::shared_ptr<google::protobuf::UnknownFieldSet> fields_;
};

}  // namespace fulmar::store
