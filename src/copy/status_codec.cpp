#include "copy/status_codec.h"

#include <concepts>

namespace fulmar::copy {
namespace {

void Put(std::integral auto number, std::string& out) { PutNumber(static_cast<uint64_t>(number), out); }
void Put(const std::string& text, std::string& out) { PutBytes(text, out); }

void Put(const std::vector<std::string>& texts, std::string& out) {
  PutNumber(texts.size(), out);
  for (const std::string& text : texts) PutBytes(text, out);
}

void Put(const std::map<std::string, std::string>& pairs, std::string& out) {
  PutNumber(pairs.size(), out);
  for (const auto& [key, value] : pairs) {
    PutBytes(key, out);
    PutBytes(value, out);
  }
}

template <typename T>
void Put(const std::optional<T>& value, std::string& out) {
  Put(value.has_value(), out);
  if (value) Put(*value, out);
}

template <std::integral T>
void Read(ByteReader& in, T& number) {
  number = static_cast<T>(in.Number());
}

void Read(ByteReader& in, std::string& text) { text = in.Bytes(); }

void Read(ByteReader& in, std::vector<std::string>& texts) {
  for (uint64_t left = in.Number(); left > 0; --left) texts.emplace_back(in.Bytes());
}

void Read(ByteReader& in, std::map<std::string, std::string>& pairs) {
  for (uint64_t left = in.Number(); left > 0; --left) {
    const std::string key(in.Bytes());
    pairs[key] = in.Bytes();
  }
}

template <typename T>
void Read(ByteReader& in, std::optional<T>& value) {
  if (in.Number() != 0) Read(in, value.emplace());
}

void ForEachField(auto& attributes, const auto& visit) {
  auto& [modified, accessed, permissions, owner, group, replication, block, erasure, access, extended] = attributes;
  [&](auto&... fields) { (visit(fields), ...); }(modified, accessed, permissions, owner, group, replication, block,
                                                 erasure, access, extended);
}

}  // namespace

void PutAttributes(const store::Attributes& attributes, std::string& out) {
  ForEachField(attributes, [&](const auto& field) { Put(field, out); });
}

void PutStatus(const store::FileStatus& status, std::string& out) {
  Put(status.name, out);
  Put(static_cast<uint8_t>(status.kind), out);
  Put(status.size, out);
  Put(status.version, out);
  Put(status.crc32c, out);
  Put(status.link_target, out);
  PutAttributes(status.attributes, out);
}

store::Attributes ReadAttributes(ByteReader& in) {
  store::Attributes attributes;
  ForEachField(attributes, [&](auto& field) { Read(in, field); });
  return attributes;
}

store::FileStatus ReadStatus(ByteReader& in) {
  store::FileStatus status;
  Read(in, status.name);
  status.kind = static_cast<store::FileKind>(in.Number());
  Read(in, status.size);
  Read(in, status.version);
  Read(in, status.crc32c);
  Read(in, status.link_target);
  status.attributes = ReadAttributes(in);
  return status;
}

}  // namespace fulmar::copy
