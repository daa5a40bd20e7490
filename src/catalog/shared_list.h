#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace fulmar::catalog {

// Values in order of the keys that `KeyOf` finds in them. Copies share their pages, so a copy costs nothing, and a
// change costs a page and the list of pages. Like any value, it may be read by many threads or changed by one.
template <typename Value, typename KeyOf>
class SharedList {
 public:
  using Key = std::invoke_result_t<KeyOf, const Value&>;

  // Rises with each change, and from a list to any that was made from it.
  uint64_t Revision() const { return revision_; }

  // Null when there is none.
  const Value* Find(const Key& key) const {
    if (pages_->empty()) return nullptr;
    const std::vector<Value>& values = (*pages_)[PageOf(key)]->values;
    const auto found = std::ranges::lower_bound(values, key, {}, KeyOf());
    return found != values.end() && KeyOf()(*found) == key ? &*found : nullptr;
  }

  // Visits the values from `first` on, for as long as `visit` returns true.
  template <typename Visit>
  void VisitFrom(const Key& first, Visit visit) const {
    for (size_t page = pages_->empty() ? 0 : PageOf(first); page < pages_->size(); ++page) {
      const std::vector<Value>& values = (*pages_)[page]->values;
      if (!std::all_of(std::ranges::lower_bound(values, first, {}, KeyOf()), values.end(), visit)) return;
    }
  }

  // All that were put after `revision`, and their neighbours.
  std::vector<Value> PutSince(uint64_t revision) const {
    std::vector<Value> values;
    if (revision_ <= revision) return values;
    for (const auto& page : *pages_) {
      if (page->revision > revision) values.insert(values.end(), page->values.begin(), page->values.end());
    }
    return values;
  }

  // Replaces any value that has the same key.
  void Put(Value value) {
    Edit(KeyOf()(value), [&](std::vector<Value>& values, auto place, bool is_found) {
      if (is_found) {
        *place = std::move(value);
      } else {
        values.insert(place, std::move(value));
      }
    });
  }

  void Remove(const Key& key) {
    Edit(key, [](std::vector<Value>& values, auto place, bool is_found) {
      if (is_found) values.erase(place);
    });
  }

 private:
  static constexpr size_t kMostInPage = 512;

  struct Page {
    std::vector<Value> values;
    uint64_t revision = 0;
  };
  using Pages = std::vector<std::shared_ptr<const Page>>;

  // The last page that starts at or before the key, or else the first.
  size_t PageOf(const Key& key) const {
    const auto first_key = [](const auto& page) { return KeyOf()(page->values.front()); };
    return std::ranges::upper_bound(pages_->begin() + 1, pages_->end(), key, {}, first_key) - pages_->begin() - 1;
  }

  template <typename Change>
  void Edit(const Key& key, Change change) {
    auto pages = std::make_shared<Pages>(*pages_);
    auto next = pages->begin();
    std::vector<Value> values;
    if (!pages->empty()) {
      next += PageOf(key);
      values = (*next)->values;
      next = pages->erase(next);
    }
    const auto place = std::ranges::lower_bound(values, key, {}, KeyOf());
    change(values, place, place != values.end() && KeyOf()(*place) == key);
    ++revision_;
    if (values.size() > kMostInPage) {
      const auto middle = values.begin() + kMostInPage / 2;
      next = pages->insert(next, std::make_shared<const Page>(std::vector(middle, values.end()), revision_));
      values.erase(middle, values.end());
    }
    if (!values.empty()) pages->insert(next, std::make_shared<const Page>(std::move(values), revision_));
    pages_ = std::move(pages);
  }

  std::shared_ptr<const Pages> pages_ = std::make_shared<const Pages>();
  uint64_t revision_ = 0;
};

}  // namespace fulmar::catalog
