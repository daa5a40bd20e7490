#pragma once

#include "format/column.h"
#include "format/summary.h"

// Summaries of columns that are not encoded, and so have no size, encoding or id.
namespace fulmar::catalog {

format::ColumnSummary Summarize(const format::Column& column);

// Makes one summary cover the rows of another as well.
void Widen(format::ColumnSummary& summary, const format::ColumnSummary& other);

}  // namespace fulmar::catalog
