#pragma once

#include "spatial.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

// A parallel-for whose threads last for one loop, so that none is left to trouble a fork or the interpreter's exit.
class Workers {
  public:
    explicit Workers(uint32_t count) : count_(count) {}

    // `work` must not throw.
    template <typename Work> void for_each_job(uint32_t job_count, const Work &work) const noexcept {
        std::atomic<uint32_t> next{0};
        const auto take_jobs = [&] {
            for (uint32_t job = next++; job < job_count; job = next++) work(job);
        };
        std::vector<std::thread> threads;
        try {
            while (threads.size() + 1 < std::min(count_, job_count)) threads.emplace_back(take_jobs);
        } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the threads that did start do all the jobs
        }
        take_jobs();
        for (std::thread &thread : threads) thread.join();
    }

    template <typename Work> void for_each_row(uint32_t row_count, const Work &work) const noexcept {
        constexpr uint32_t job_rows = 1024; // enough to repay starting a thread
        for_each_job((row_count + job_rows - 1) / job_rows, [&](uint32_t job) {
            const uint32_t end = std::min(row_count, (job + 1) * job_rows);
            for (uint32_t row = job * job_rows; row < end; row++) work(row);
        });
    }

    spatial_scheduler scheduler() {
        const auto run = [](void *user, spatial_job_fn *job, void *context, uint32_t job_count) {
            static_cast<const Workers *>(user)->for_each_job(job_count, [&](uint32_t i) { job(context, i); });
        };
        return {run, this};
    }

  private:
    uint32_t count_;
};
