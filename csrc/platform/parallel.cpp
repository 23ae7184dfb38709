#include "platform/parallel.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

namespace ulpcheck {

void for_each_chunk(std::int64_t chunks, int workers,
                    const std::function<bool(int, std::int64_t)>& work,
                    const std::function<void()>& poll, std::int64_t at_once) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kPollInterval{50};

  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false, is_done = false;
  std::exception_ptr failure;

  const auto run = [&](int worker) {
    const bool polls = worker == 0 && poll && chunks > 1;
    Clock::time_point last_poll = polls ? Clock::now() : Clock::time_point{};
    try {
      for (std::int64_t chunk = 0; !failed && !is_done; ++chunk) {
        if (chunk % at_once == 0) chunk = next.fetch_add(at_once);
        if (chunk >= chunks) break;
        if (!work(worker, chunk)) is_done = true;
        if (polls && Clock::now() - last_poll > kPollInterval) {
          poll();
          last_poll = Clock::now();
        }
      }
    } catch (const std::exception&) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };

  std::vector<std::thread> threads;
  try {
    for (int worker = 1; worker < workers; ++worker) threads.emplace_back(run, worker);
  } catch (const std::exception&) {
    // Out of threads. The workers already started take all the chunks.
  }
  run(0);
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ulpcheck
