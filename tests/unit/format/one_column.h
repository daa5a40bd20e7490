#pragma once

#include <optional>
#include <utility>

#include "format/tablet_reader.h"
#include "format/tablet_writer.h"

namespace fulmar::format {

// A tablet of one column, in memory.
struct OneColumn {
  explicit OneColumn(const Column& source, std::optional<Encoding> forced = std::nullopt)
      : encoded(EncodeTablet({.fields = {{.has_bloom_filter = true}}, .sort_key = {0}, .forced_encoding = forced},
                             {source})),
        tablet("one.tablet", SharedBytes::Own(encoded.bytes)) {}

  const ColumnReader& Reader() const { return tablet.Column(0, {}); }
  const ColumnSummary& Summary() const { return encoded.summary.columns[0]; }

  EncodedTablet encoded;
  TabletReader tablet;
};

}  // namespace fulmar::format
