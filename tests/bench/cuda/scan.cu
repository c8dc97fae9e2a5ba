#include "warp.cuh"

extern "C" __global__ void block_scan(const int* input, int* output, int* block_totals, unsigned n) {
    __shared__ int warp_totals[8], warp_offsets[8];
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, i = blockIdx.x * blockDim.x + threadIdx.x;
    int in_warp = warp_prefix_sum(i < n ? input[i] : 0, lane);
    if (lane == 31) warp_totals[warp] = in_warp;
    __syncthreads();
    if (warp == 0) {
        int total = lane < 8 ? warp_totals[lane] : 0;
        int earlier = warp_prefix_sum(total, lane) - total;
        if (lane < 8) warp_offsets[lane] = earlier;
    }
    __syncthreads();
    int prefix = warp_offsets[warp] + in_warp;
    if (i < n) output[i] = prefix;
    if (threadIdx.x == 255) block_totals[blockIdx.x] = prefix;
}
