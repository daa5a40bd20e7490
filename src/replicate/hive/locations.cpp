#include "replicate/hive/locations.h"

namespace fulmar::replicate::hive {

Place Locations::Map(std::string_view location) const {
  Place place{.source = store::ParseUrl(location), .target = root_};
  const std::string& path = place.source.path;
  const std::string store_name = StoreName(place.source);
  std::string cut;
  for (const store::Url& root : source_roots_) {
    if (root.path.size() > cut.size() && store::IsWithin(path, root.path) && StoreName(root) == store_name)
      cut = root.path;
  }
  if (cut.empty() && !transfers_->StoreOf(place.source).Can().has_folders) {
    place.target.path = store::JoinPath(root_.path, place.source.authority);
  } else if (cut.empty()) {
    cut = "/";
  }
  if (const size_t rest = cut.size() > 1 ? cut.size() + 1 : 1; rest < path.size()) {
    place.target.path = store::JoinPath(place.target.path, path.substr(rest));
  }
  place.origin = store_name + " " + cut;
  return place;
}

bool Locations::AreSame(const store::Url& left, const store::Url& right) const {
  return left.path == right.path && StoreName(left) == StoreName(right);
}

std::string Locations::StoreName(const store::Url& url) const { return transfers_->StoreOf(url).Canonical("/"); }

std::string ToLocation(const store::Url& url) {
  if (url.scheme == "file") return "file:" + url.path;
  return store::ToString({url.scheme == "s3" ? "s3a" : url.scheme, url.authority, url.path});
}

}  // namespace fulmar::replicate::hive
