// These take the place of the shared libraries' own functions, for the whole process. They have a file to themselves so
// that the linker can leave it out where a sanitizer brings another `new`.

#include <cstdlib>
#include <duckdb/common/allocator.hpp>
#include <new>

#include "sql/limits/allocation_guard.h"
#include "sql/limits/replaced_function.h"

// The program asks for this, since the linker would otherwise be content with the libraries' functions.
extern "C" const bool kFulmarReplacesAllocators = true;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// The standard library's array and nothrow forms call this one, and its `delete` frees what malloc gave.
void* operator new(size_t size) {
  fulmar::sql::NoteAllocation(size, __builtin_return_address(0));
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

// An allocator with other callbacks would do as much, but DuckDB then stops asking jemalloc how much it holds.
duckdb::data_ptr_t duckdb::Allocator::DefaultAllocate(PrivateAllocatorData* private_data, idx_t size) {
  static const auto allocate = fulmar::sql::ReplacedFunction<allocate_function_ptr_t>(
      "_ZN6duckdb9Allocator15DefaultAllocateEPNS_20PrivateAllocatorDataEm");
  fulmar::sql::NoteAllocation(size, nullptr);
  return allocate(private_data, size);
}

duckdb::data_ptr_t duckdb::Allocator::DefaultReallocate(PrivateAllocatorData* private_data, data_ptr_t pointer,
                                                        idx_t old_size, idx_t size) {
  static const auto reallocate = fulmar::sql::ReplacedFunction<reallocate_function_ptr_t>(
      "_ZN6duckdb9Allocator17DefaultReallocateEPNS_20PrivateAllocatorDataEPhmm");
  fulmar::sql::NoteAllocation(size, nullptr);
  return reallocate(private_data, pointer, old_size, size);
}

#endif
