#include "copy/distcp/glob.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/error.h"
#include "copy/distcp/java_pattern.h"

namespace fulmar::copy::distcp {
namespace {

constexpr size_t kMostAlternatives = 100'000;

// Writes out each group that holds a '/', since the rest of a glob is matched one part of the path at a time.
void Flatten(const std::string& glob, std::vector<std::string>& flat) {
  std::vector<size_t> bounds;  // The outermost group's brace, and its commas.
  int depth = 0;
  for (size_t at = 0; at < glob.size(); ++at) {
    const char letter = glob[at];
    if (letter == '\\') ++at;
    if (letter == '{' && ++depth == 1) bounds = {at};
    if (letter == ',' && depth == 1) bounds.push_back(at);
    if (letter != '}' || depth == 0) continue;
    --depth;
    if (depth > 0 || glob.find('/', bounds.front()) > at) continue;
    bounds.push_back(at);
    for (size_t index = 1; index < bounds.size(); ++index) {
      const size_t start = bounds[index - 1] + 1;
      Flatten(glob.substr(0, bounds.front()) + glob.substr(start, bounds[index] - start) + glob.substr(at + 1), flat);
    }
    return;
  }
  flat.push_back(glob);
  if (flat.size() > kMostAlternatives) {
    throw Error(sqlstate::kLimitExceeded, "a glob stands for more than {} paths", kMostAlternatives);
  }
}

// One part of a glob's path.
class NameGlob {
 public:
  explicit NameGlob(std::string_view glob) {
    std::string pattern = "(?s)";
    for (size_t at = 0; at < glob.size(); ++at) {
      if (glob[at] == '\\' && at + 1 < glob.size()) {
        pattern += Literal(glob[++at]);
      } else {
        pattern += Translate(glob[at], at > 0 && glob[at - 1] == '[');
      }
    }
    if (is_in_set_ || open_groups_ > 0) throw Error(sqlstate::kSyntaxError, "the glob {} has an open bracket", glob);
    if (has_wildcard_) pattern_.emplace(pattern);
  }

  std::vector<Source> Find(Files& files, const store::Url& folder) const {
    std::vector<Source> found;
    if (!pattern_) {
      store::Url url = Under(folder, name_);
      if (auto status = files.Stat(url)) found.push_back({std::move(url), std::move(*status)});
    } else if (const auto status = files.Stat(folder); status && status->kind == store::FileKind::kFolder) {
      for (store::FileStatus& child : files.ListSources(folder)) {
        if (pattern_->Matches(child.name)) found.push_back({Under(folder, child.name), std::move(child)});
      }
    }
    return found;
  }

  bool HasWildcard() const { return has_wildcard_; }
  const std::string& Name() const { return name_; }

 private:
  std::string Literal(char letter) {
    name_ += letter;
    return std::ispunct(static_cast<unsigned char>(letter)) ? std::string{'\\', letter} : std::string{letter};
  }

  std::string Translate(char letter, bool follows_bracket) {
    if (is_in_set_) {
      is_in_set_ = letter != ']';
      if (follows_bracket && (letter == '!' || letter == '^')) return "^";
      return letter == ']' || letter == '-' ? std::string{letter} : Literal(letter);
    }
    if (open_groups_ > 0 && letter == ',') return "|";
    if (open_groups_ > 0 && letter == '}') {
      --open_groups_;
      return ")";
    }
    if (std::string_view("*?[{").find(letter) == std::string_view::npos) return Literal(letter);
    has_wildcard_ = true;
    is_in_set_ = letter == '[';
    if (letter == '{') ++open_groups_;
    return letter == '*' ? ".*" : letter == '?' ? "." : letter == '[' ? "[" : "(?:";
  }

  std::string name_;  // Without its escapes.
  std::optional<JavaPattern> pattern_;
  bool has_wildcard_ = false;
  bool is_in_set_ = false;
  int open_groups_ = 0;
};

std::vector<Source> ExpandFlat(Files& files, const store::Url& root, std::string_view glob) {
  std::vector<NameGlob> parts;
  for (const auto part : std::views::split(glob, '/')) {
    if (!part.empty()) parts.emplace_back(std::string_view(part.begin(), part.end()));
  }
  if (parts.empty()) parts.emplace_back("");

  std::vector<Source> found{{root, {}}};
  for (const NameGlob& part : parts) {
    std::vector<Source> next;
    for (const Source& folder : found) {
      // A plain name on the way needs no request, and may be one that no listing shows, such as ".snapshot".
      if (!part.HasWildcard() && &part != &parts.back()) {
        next.push_back({Under(folder.url, part.Name()), {}});
      } else {
        std::ranges::move(part.Find(files, folder.url), std::back_inserter(next));
      }
    }
    if (part.HasWildcard() && &part != &parts.back()) std::erase_if(next, std::not_fn(&Source::IsFolder));
    found = std::move(next);
  }
  return found;
}

}  // namespace

std::vector<Source> ExpandGlob(Files& files, const store::Url& glob) {
  std::vector<std::string> flat;
  Flatten(glob.path, flat);
  std::vector<Source> found;
  for (const std::string& each : flat) {
    std::ranges::move(ExpandFlat(files, WithPath(glob, "/"), each), std::back_inserter(found));
  }
  return found;
}

}  // namespace fulmar::copy::distcp
