// Detects CPU contention by comparing a thread's CPU time with wall-clock time.
#pragma once

#include <time.h>

#include <chrono>

namespace labelrank {

// Measures how long one thread is descheduled. Construct and use it on that thread only.
class PreemptionMonitor {
 public:
  using Clock = std::chrono::steady_clock;

  // Ends the current measurement interval if it is at least 1 ms long at `now`, and returns the
  // time that the thread was descheduled in it. Returns 0 if the interval continues, or if that
  // time is at most 1.5 ms or a quarter of the interval. The thread must not sleep between calls.
  Clock::duration measure_lost_time(Clock::time_point now) {
    constexpr std::chrono::microseconds kMinInterval{1000}, kMinLostTime{1500};
    const Clock::duration elapsed = now - start_;
    if (elapsed < kMinInterval) return {};
    const Clock::duration cpu_time = get_cpu_time() - start_cpu_time_;
    if (cpu_time.count() == 0) return {};  // some sandboxes advance this clock only every 10 ms
    start_ = now;
    start_cpu_time_ += cpu_time;
    const Clock::duration lost_time = elapsed - cpu_time;
    return lost_time > kMinLostTime && lost_time > elapsed / 4 ? lost_time : Clock::duration{};
  }

 private:
  static Clock::duration get_cpu_time() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  Clock::time_point start_ = Clock::now();
  Clock::duration start_cpu_time_ = get_cpu_time();
};

}  // namespace labelrank
