#pragma once

#include <optional>
#include <span>

#include "sql/monitoring/counter.h"

// Quantiles from counts of observations. The readings have distinct places, which ascend.
namespace fulmar::sql {

// A reading's place is an upper bound, and its value counts the observations up to that bound. They are taken to be
// spread evenly between bounds. Gives nothing without an observation, a finite bound and an infinite one.
std::optional<double> HistogramQuantile(double quantile, std::span<const Reading> readings);

// The place of a finite number in a distribution: the nearest with 7 significant bits, so within 0.8% of it. These are
// stored, and merge exactly only as long as this never changes.
double DistributionPlace(double number);

// A reading's value counts the observations at its place. Gives the least place that has this share at or below it.
std::optional<double> DistributionQuantile(double quantile, std::span<const Reading> readings);

}  // namespace fulmar::sql
