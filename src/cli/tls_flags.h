#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cluster/options.h"
#include "server/tls.h"

namespace fulmar::cli {

// From the files that the flags PREFIX-cert and PREFIX-key name. Nothing if they name none. Throws UsageError for files
// that can't be used, and so for `authorities`.
std::optional<server::TlsContext> ServerTls(std::string_view prefix, const std::string& certificate,
                                            const std::string& key, const std::string& authorities = "");

// The flags with which `serve` requires TLS on all of its ports.
class TlsFlags {
 public:
  // `own`, and after it these.
  std::vector<Flag> With(std::vector<Flag> own);

  // Each is unset with no --tls-cert, and throws UsageError for files that can't be used.
  std::optional<server::TlsContext> Context() const;
  std::optional<cluster::TlsKeys> Keys() const;

 private:
  std::string certificate_;
  std::string key_;
  std::string authorities_;
  std::string peer_name_;
};

}  // namespace fulmar::cli
