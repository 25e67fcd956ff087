// The weights of trained networks in device memory, and their upload for prediction.
#pragma once

#include "runtime/allocator.hpp"

namespace labelrank::cuda {

struct DeviceWeights {
  std::vector<float*> networks;  // one weight array per ensemble member, within `buffers`
  std::vector<DeviceBuffer> buffers;
  // These are set only for cached weights, to detect a change of the device or the weights.
  int device = 0;
  std::vector<std::vector<float>> host_copies;
};

// Returns the members' weights on the device, from gpu.weight_cache if it holds equal weights.
std::shared_ptr<const DeviceWeights> get_device_weights(
    DeviceContext& context, const Gpu& gpu, const std::vector<network::EnsembleMember>& members);

}  // namespace labelrank::cuda
