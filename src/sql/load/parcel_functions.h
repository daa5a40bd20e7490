#pragma once

namespace fulmar::sql {

struct Instance;

// The SQL functions by which a load on other machines reaches its table; see table/parcel.h. Called once, as a
// database opens.
//
//   table_description(schema, table)                    what CreateLike needs, or NULL if there is no such table
//   register_tablet(schema, table, piece, start, size)   takes a parcel of `size` bytes, a piece at a time and in
//                                                        order. With the last, the tablet joins the transaction.
void RegisterParcelFunctions(Instance& instance);

}  // namespace fulmar::sql
