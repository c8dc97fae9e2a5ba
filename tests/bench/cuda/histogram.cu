extern "C" __global__ void histogram(const unsigned char* bytes, unsigned* counts, unsigned n) {
    __shared__ unsigned block_counts[256];
    block_counts[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        atomicAdd(&block_counts[bytes[i]], 1u);
    }
    __syncthreads();
    unsigned count = block_counts[threadIdx.x];
    if (count != 0) atomicAdd(&counts[threadIdx.x], count);
}
