// Uploads the weights of an ensemble, and looks them up in a WeightCache.
#include "network/device_weights.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/packed_transfer.hpp"

namespace labelrank::cuda {
namespace {

// Larger weights take about as long to compare as to upload, and would double the model's memory.
constexpr Index kMaxCachedBytes = Index{64} << 20;

bool has_equal_weights(const std::vector<float>& host_copy, const network::EnsembleMember& member) {
  return std::ssize(host_copy) == member.architecture.size() &&
         std::memcmp(host_copy.data(), member.weights, host_copy.size() * sizeof(float)) == 0;
}

}  // namespace

std::shared_ptr<const DeviceWeights> get_device_weights(
    DeviceContext& context, const Gpu& gpu, const std::vector<network::EnsembleMember>& members) {
  const auto cached = gpu.weight_cache ? gpu.weight_cache->load() : nullptr;
  if (cached && cached->device == gpu.index &&
      std::equal(cached->host_copies.begin(), cached->host_copies.end(), members.begin(),
                 members.end(), has_equal_weights)) {
    return cached;
  }

  PackedTransfer transfer;
  std::vector<Index> offsets;
  for (const network::EnsembleMember& member : members) {
    check_array_length(member.architecture.size());
    offsets.push_back(transfer.add_array(member.weights, member.architecture.size()));
  }
  DeviceAllocator allocator(context);
  char* buffer = allocator.allocate<char>(transfer.get_bytes());
  transfer.upload(context, buffer);

  const auto weights = std::make_shared<DeviceWeights>();
  for (const Index offset : offsets)
    weights->networks.push_back(reinterpret_cast<float*>(buffer + offset));
  weights->buffers = allocator.release_buffers();
  if (gpu.weight_cache && transfer.get_bytes() <= kMaxCachedBytes) {
    weights->device = gpu.index;
    for (const network::EnsembleMember& member : members) {
      weights->host_copies.emplace_back(member.weights,
                                        member.weights + member.architecture.size());
    }
    gpu.weight_cache->store(weights);
  }
  return weights;
}

}  // namespace labelrank::cuda
