// The implementation of DataLoader, which packs training rows into RowFormat.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass. A table
// is the inputs, targets and sample weights of a training set. If the tables do not fit in device
// memory, each launch gets a chunk that holds only the rows of its micro-batches.
#include "network/data_loader.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "runtime/packed_transfer.hpp"

namespace labelrank::cuda {
namespace {

Index get_row_bytes(const RowFormat& format) { return format.width * Index{sizeof(float)}; }

// Appends the rows get_row_index(0) to get_row_index(row_count - 1) of `data` to `transfer`, and
// returns their byte offset.
template <class GetRowIndex>
Index add_packed_rows(PackedTransfer& transfer, const network::TrainingData& data, RowFormat format,
                      Index row_count, GetRowIndex get_row_index) {
  const auto pack = [=](Index begin, Index end, char* destination) {
    float* row = reinterpret_cast<float*>(destination);
    for (Index i = begin; i < end; ++i, row += format.width) {
      const Index index = get_row_index(i);
      *std::copy_n(data.targets[index], data.targets.cols, row) = data.weights[index];
      std::copy_n(data.inputs[index], format.input_count, row + format.input_offset);
    }
  };
  return transfer.add_rows(row_count, get_row_bytes(format), pack);
}

// Returns a key that is equal for jobs with the same training arrays.
auto get_table_key(const network::TrainingData& data) {
  return std::tuple(data.inputs.data, data.targets.data, data.weights.data(), data.inputs.rows,
                    data.inputs.cols, data.targets.cols);
}

}  // namespace

DataLoader::DataLoader(DeviceContext& context, std::vector<Consumer> consumers)
    : context_(context), consumers_(std::move(consumers)) {
  if (upload_all_rows()) return;
  const Index bytes_per_job = get_chunk_bytes(context) / std::ssize(consumers_);
  Index total_bytes = 0;
  for (const Consumer& consumer : consumers_) {
    const Index row_bytes = get_row_bytes(consumer.device_job->row_format);
    chunk_row_counts_.push_back(
        std::max<Index>(bytes_per_job / row_bytes, consumer.device_job->schedule.max_rows));
    total_bytes += chunk_row_counts_.back() * row_bytes;
  }
  chunk_ = allocator_.allocate<char>(total_bytes);
}

// Uploads each distinct table and index array once, because jobs share them. Returns false, without
// an upload, if they do not fit in device memory.
bool DataLoader::upload_all_rows() {
  struct Table {
    const network::TrainingData* data;
    RowFormat format;  // the widest of the jobs' formats; the others are prefixes of it
    Index offset = 0;
  };
  std::map<decltype(get_table_key({})), Table> tables;
  std::map<std::pair<const std::int32_t*, Index>, Index> index_offsets;
  PackedTransfer transfer;
  for (const auto& [job, device_job, status] : consumers_) {
    const Table table{&job->data, device_job->row_format};
    RowFormat& format = tables.try_emplace(get_table_key(job->data), table).first->second.format;
    if (table.format.input_count > format.input_count) format = table.format;
    for (const std::span<const std::int32_t> rows : {job->rows, job->validation_rows}) {
      const auto [entry, is_new] = index_offsets.try_emplace({rows.data(), std::ssize(rows)});
      if (is_new) entry->second = transfer.add_array(rows.data(), std::ssize(rows));
    }
  }
  for (auto& [key, table] : tables) {
    table.offset = add_packed_rows(transfer, *table.data, table.format, table.data->inputs.rows,
                                   [](Index row) { return row; });
  }
  if (!context_.has_free_bytes(transfer.get_bytes())) return false;

  char* buffer = allocator_.allocate<char>(transfer.get_bytes());
  transfer.upload(context_, buffer);
  const auto find_indices = [&](std::span<const std::int32_t> rows) {
    return reinterpret_cast<const std::int32_t*>(buffer +
                                                 index_offsets[{rows.data(), std::ssize(rows)}]);
  };
  for (const auto& [job, device_job, status] : consumers_) {
    const Table& table = tables.at(get_table_key(job->data));
    status->data = {reinterpret_cast<const float*>(buffer + table.offset), table.format.width,
                    find_indices(job->rows), find_indices(job->validation_rows)};
  }
  return true;
}

void DataLoader::prepare_launch() {
  if (!chunk_) return;
  PackedTransfer transfer;
  for (std::size_t i = 0; i < consumers_.size(); ++i) {
    const network::Job& job = *consumers_[i].job;
    const DeviceJob& device_job = *consumers_[i].device_job;
    JobStatus& status = *consumers_[i].status;
    status.data = {reinterpret_cast<const float*>(chunk_ + transfer.get_bytes()),
                   device_job.row_format.width};
    Index free_rows = chunk_row_counts_[i];
    int count = 0;
    for (; count < status.micro_batch_count; ++count) {
      const MicroBatch batch = device_job.schedule.get_micro_batch(status.next_micro_batch + count);
      if ((free_rows -= batch.row_count) < 0) break;
      add_packed_rows(transfer, job.data, device_job.row_format, batch.row_count,
                      [batch, &job](Index row) {
                        return batch.get_row_index(static_cast<int>(row), job.rows.data(),
                                                   job.validation_rows.data());
                      });
    }
    status.micro_batch_count = count;
  }
  transfer.upload(context_, chunk_);
}

}  // namespace labelrank::cuda
