#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <string>

namespace fulmar {

// Figures that are counted elsewhere, as they stand at one scrape.
class Readings {
 public:
  void Count(const std::string& name, const std::string& help, double value, const prometheus::Labels& labels = {}) {
    auto& family = prometheus::BuildCounter().Name("fulmar_" + name + "_total").Help(help).Register(registry_);
    family.Add(labels).Increment(value);
  }

  void Level(const std::string& name, const std::string& help, double value, const prometheus::Labels& labels = {}) {
    prometheus::BuildGauge().Name("fulmar_" + name).Help(help).Register(registry_).Add(labels).Set(value);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(registry_.Collect()); }

 private:
  prometheus::Registry registry_;
};

}  // namespace fulmar
