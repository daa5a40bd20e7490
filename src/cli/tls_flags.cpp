#include "cli/tls_flags.h"

#include <fstream>
#include <iterator>

#include "store/http/http_client.h"

namespace fulmar::cli {
namespace {

// Context has seen that it can be read.
std::string TextOf(const std::string& file) {
  std::ifstream input(file);
  return {std::istreambuf_iterator<char>(input), {}};
}

}  // namespace

std::optional<server::TlsContext> ServerTls(std::string_view prefix, const std::string& certificate,
                                            const std::string& key, const std::string& authorities) {
  if (certificate.empty() != key.empty()) throw UsageError(fmt::format("{0}-cert and {0}-key need each other", prefix));
  if (certificate.empty()) return std::nullopt;
  try {
    if (!authorities.empty()) server::TlsContext::ForClient(authorities);
    return server::TlsContext::ForServer(certificate, key);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

std::vector<Flag> TlsFlags::With(std::vector<Flag> own) {
  const std::vector<Flag> these = {
      {"--tls-cert", "FILE", &certificate_,
       "The server's certificate and its chain, in PEM; every port then needs TLS"},
      {"--tls-key", "FILE", &key_, "The certificate's private key, in PEM"},
      {"--tls-ca", "FILE", &authorities_,
       "In a cluster, who vouches for the other servers (default: the system's list)"},
      {"--tls-name", "HOST", &peer_name_,
       "The name in the other servers' certificates (default: what each advertises)"},
  };
  own.insert(own.end(), these.begin(), these.end());
  return own;
}

std::optional<server::TlsContext> TlsFlags::Context() const {
  return ServerTls("--tls", certificate_, key_, authorities_);
}

std::optional<cluster::TlsKeys> TlsFlags::Keys() const {
  if (certificate_.empty()) return std::nullopt;
  return cluster::TlsKeys{TextOf(certificate_), TextOf(key_),
                          TextOf(authorities_.empty() ? store::DefaultAuthorities() : authorities_), peer_name_};
}

}  // namespace fulmar::cli
