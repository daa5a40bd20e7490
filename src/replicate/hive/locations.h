#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "replicate/route.h"
#include "store/url.h"

namespace fulmar::replicate::hive {

// A folder of the source, and where its copy goes.
struct Place {
  store::Url source;
  store::Url target;
  // The source's store, and the part of its path that was cut off. Places of one origin never share a target.
  std::string origin;
};

// Puts the source's locations under the target's root. Thread-safe, and it sends no request.
class Locations {
 public:
  // The options must have a target root.
  explicit Locations(const RouteOptions& options)
      : root_(options.target_root.value()), source_roots_(options.source_roots), transfers_(options.transfers) {}

  const store::Url& Root() const { return root_; }
  // Under the longest source root that holds it, a location keeps the rest of its path. Any other keeps its whole
  // path, after its bucket's name if it has one. Throws sqlstate::kBadParameter for a store that Fulmar lacks.
  Place Map(std::string_view location) const;
  // Whatever the spelling of their stores.
  bool AreSame(const store::Url& left, const store::Url& right) const;

 private:
  std::string StoreName(const store::Url& url) const;

  store::Url root_;
  std::vector<store::Url> source_roots_;
  std::shared_ptr<Transfers> transfers_;
};

// As Hadoop's programs spell it.
std::string ToLocation(const store::Url& url);

}  // namespace fulmar::replicate::hive
