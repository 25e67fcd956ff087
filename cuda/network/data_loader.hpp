// DataLoader, which uploads the rows of training jobs: once if they fit in device memory, and
// otherwise as one chunk per launch.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass.
#pragma once

#include "network/device_job.hpp"
#include "runtime/allocator.hpp"

namespace labelrank::cuda {

class DataLoader {
 public:
  // Host pointers to one job. The loader writes status->data.
  struct Consumer {
    const network::Job* job;
    const DeviceJob* device_job;
    JobStatus* status;
  };

  DataLoader(DeviceContext& context, std::vector<Consumer> consumers);

  // Uploads the next launch's rows unless all rows are resident, and reduces each
  // status->micro_batch_count to the number of micro-batches that fit in the chunk.
  void prepare_launch();

 private:
  bool upload_all_rows();

  DeviceContext& context_;
  DeviceAllocator allocator_{context_};
  const std::vector<Consumer> consumers_;
  char* chunk_ = nullptr;                // null if all rows are resident
  std::vector<Index> chunk_row_counts_;  // each consumer's capacity in chunk_
};

}  // namespace labelrank::cuda
