#pragma once

#include <cstdint>

namespace fulmar {

// A thread of provisional priority is normal until its work turns out to be large, and low from then on.
enum class Priority : uint8_t { kNormal, kProvisional, kLow };

// Makes the calling thread, and those that it starts, give way to threads of normal priority. It can't be undone.
void LowerThreadPriority();

// These three are about the calling thread too. The first is for one of normal priority.
void SetThreadPriority(Priority priority);
Priority ThreadPriority();
void NoteLargeWork();

// Once a thread of low priority has a core, the kernel may leave it there until the next tick, though its slice is long
// over. So for a while after a small request has come, large work offers its core. It calls GiveWay every few
// microseconds, which does nothing on a thread of normal priority.
void NoteSmallRequest();
void GiveWay();

}  // namespace fulmar
