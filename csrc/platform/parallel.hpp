// Shares numbered chunks of work among threads.
#pragma once

#include <cstdint>
#include <functional>

namespace ulpcheck {

// Calls work(worker, chunk) once for each chunk, with `worker` below `workers`. The calling thread
// is worker 0, and calls `poll`, if given, about every 50 ms. If `work` returns false or either
// function throws, all workers stop after their current chunk. The first exception is rethrown.
// A worker claims `at_once` chunks in a row.
// Threads are started and joined in each call, because a standing pool would not survive fork().
void for_each_chunk(std::int64_t chunks, int workers,
                    const std::function<bool(int, std::int64_t)>& work,
                    const std::function<void()>& poll, std::int64_t at_once = 1);

}  // namespace ulpcheck
