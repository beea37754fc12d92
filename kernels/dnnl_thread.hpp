#pragma once

#include <omp.h>

namespace tactor {

/// Keeps oneDNN to the calling thread while it lives. Left alone, OpenMP would give every caller a
/// team of its own; kernels split the work on Tactor's threads instead. The setting is restored,
/// because the thread may be the host's.
class SingleThreadedDnnl {
 public:
  SingleThreadedDnnl() { omp_set_num_threads(1); }
  SingleThreadedDnnl(const SingleThreadedDnnl&) = delete;
  SingleThreadedDnnl& operator=(const SingleThreadedDnnl&) = delete;
  ~SingleThreadedDnnl() { omp_set_num_threads(saved_); }

 private:
  int saved_ = omp_get_max_threads();
};

}  // namespace tactor
