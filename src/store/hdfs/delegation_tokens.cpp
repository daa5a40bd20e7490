#include "store/hdfs/delegation_tokens.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "base/byte_codec.h"
#include "store/http/digests.h"
#include "store/local_file.h"

// A token file is "HDTS", a byte for its form, and then:
//   0  a count, and for each token an alias, identifier, password, kind and service, each after its length
//   1  a length, and a Protocol Buffers message of the same
// Secret keys follow, which are of no use here.
namespace fulmar::store {
namespace {

constexpr std::string_view kRpcKind = "HDFS_DELEGATION_TOKEN";

struct Token {
  std::string identifier;
  std::string password;
  std::string kind;
  std::string service;
};

// Hadoop writes a small number as one byte, and another as a byte that tells how many follow, the highest first.
constexpr int kLongNumberMark = 0x90;

class WritableReader {
 public:
  explicit WritableReader(std::string_view bytes) : reader_(bytes) {}

  uint64_t Number() {
    const auto first = static_cast<uint8_t>(reader_.Take(1)[0]);
    if (first < 0x80) return first;
    return FromBigEndian(reader_.Take(kLongNumberMark - first));
  }
  std::string Bytes() { return std::string(reader_.Take(Number())); }
  Token NextToken() { return {Bytes(), Bytes(), Bytes(), Bytes()}; }

 private:
  ByteReader reader_;
};

std::string Encode(const Token& token) {
  std::string bytes;
  for (const std::string& field : {token.identifier, token.password, token.kind, token.service}) {
    const size_t size = field.size();
    if (size >= 0x80) bytes += {static_cast<char>(kLongNumberMark - 2), static_cast<char>(size >> 8)};
    bytes += static_cast<char>(size);
    bytes += field;
  }
  return Base64Url(bytes);
}

Token Decode(const std::string& text) {
  const std::string bytes = FromBase64Url(text);
  return WritableReader(bytes).NextToken();
}

// Every field of these messages is a run of bytes.
std::vector<std::string_view> Fields(std::string_view message, uint64_t number) {
  std::vector<std::string_view> fields;
  for (ByteReader reader(message); !reader.AtEnd();) {
    const bool is_wanted = reader.Number() >> 3 == number;
    if (const std::string_view field = reader.Bytes(); is_wanted) fields.push_back(field);
  }
  return fields;
}

std::string Field(std::string_view message, uint64_t number) {
  const std::vector<std::string_view> fields = Fields(message, number);
  return fields.empty() ? "" : std::string(fields.back());
}

void ParseTokenFile(std::string_view bytes, std::vector<Token>& tokens) {
  if (bytes.size() < 5 || !bytes.starts_with("HDTS")) throw Error(sqlstate::kCorruptData, "it is no token file");
  if (bytes[4] == 0) {
    WritableReader reader(bytes.substr(5));
    for (uint64_t count = reader.Number(); count > 0; --count) {
      reader.Bytes();
      tokens.push_back(reader.NextToken());
    }
  } else if (bytes[4] == 1) {
    for (const std::string_view entry : Fields(ByteReader(bytes.substr(5)).Bytes(), 1)) {
      const std::string token = Field(entry, 2);
      tokens.push_back({Field(token, 1), Field(token, 2), Field(token, 3), Field(token, 4)});
    }
  } else {
    throw Error(sqlstate::kCorruptData, "its form, {}, is newer than Fulmar knows", int{bytes[4]});
  }
}

std::vector<std::string> Sources(const HadoopConfiguration& configuration, const std::string& property,
                                 const std::string& variable) {
  std::vector<std::string> items = configuration.GetList(property);
  std::ranges::move(SplitHadoopList(HadoopVariable(variable).value_or("")), std::back_inserter(items));
  return items;
}

std::vector<Token> GivenTokens(const HadoopConfiguration& configuration) {
  std::vector<std::string> files = Sources(configuration, "hadoop.token.files", "HADOOP_TOKEN_FILE_LOCATION");
  if (const auto file = configuration.Get("mapreduce.job.credentials.binary")) files.push_back(ParseUrl(*file).path);
  std::vector<Token> tokens;
  std::string source = "HADOOP_TOKEN or hadoop.tokens";
  try {
    for (const std::string& text : Sources(configuration, "hadoop.tokens", "HADOOP_TOKEN")) {
      tokens.push_back(Decode(text));
    }
    for (const std::string& name : files) {
      source = name;
      LocalFile file(name, O_RDONLY);
      ParseTokenFile(file.Read(file.Size()), tokens);
    }
  } catch (const Error& error) {
    throw Error(sqlstate::kBadParameter, "can't read Hadoop's tokens from {}: {}", source, error.what());
  }
  return tokens;
}

// The service is a name service after "ha-hdfs:" or the like, or an address.
bool IsFor(const Token& token, const NameNodes& name_nodes) {
  if (token.kind != kRpcKind && !token.kind.ends_with("WEBHDFS delegation")) return false;
  for (const char* prefix : {"ha-hdfs:", "ha-webhdfs:", "ha-swebhdfs:"}) {
    if (token.service == prefix + name_nodes.identity) return true;
  }
  return std::ranges::any_of(name_nodes.addresses,
                             [&](const std::string& address) { return IsSameAddress(token.service, address); });
}

}  // namespace

std::string FindDelegationToken(const NameNodes& name_nodes, const HadoopConfiguration& configuration) {
  for (const Token& token : GivenTokens(configuration)) {
    if (IsFor(token, name_nodes)) return Encode(token);
  }
  return "";
}

std::string LabelDelegationToken(const std::string& token, const NameNodes& name_nodes) {
  Token labelled = Decode(token);
  labelled.kind = kRpcKind;
  const bool has_failover = name_nodes.web_roots.size() > 1;
  labelled.service = has_failover ? "ha-hdfs:" + name_nodes.identity : ResolveAddress(name_nodes.addresses[0]);
  return Encode(labelled);
}

}  // namespace fulmar::store
