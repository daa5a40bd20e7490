#pragma once

// What a data folder holds. The layers above write these, but the store must know them to tell a folder that is in use.
namespace fulmar::store {

inline constexpr const char* kCatalogFile = "catalog.db";
inline constexpr const char* kLogFolder = "log";
// These two are in its storage, if it is tied to one.
inline constexpr const char* kTabletFolder = "tablets";
inline constexpr const char* kRollupFolder = "rollups";

}  // namespace fulmar::store
