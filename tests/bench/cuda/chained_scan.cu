#include "warp.cuh"

extern "C" __global__ void chained_scan(
    const int* input, int* output, int* carries, unsigned* ready, unsigned* next_tile, unsigned n) {
    __shared__ unsigned block_tile;
    __shared__ int block_carry, warp_totals[4];
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (threadIdx.x == 127) block_tile = atomicAdd(next_tile, 1u);
    __syncthreads();
    unsigned tile = block_tile, i = tile * 128 + threadIdx.x;
    int in_tile = warp_prefix_sum(i < n ? input[i] : 0, lane);
    if (lane == 31) warp_totals[warp] = in_tile;
    __syncthreads();
    for (unsigned earlier = 0; earlier < warp; earlier++) in_tile += warp_totals[earlier];
    if (threadIdx.x == 127) {
        int carry = 0;
        if (tile != 0) {
            while (atomicOr(&ready[tile - 1], 0u) == 0) {}
            __threadfence();
            carry = carries[tile - 1];
        }
        carries[tile] = carry + in_tile;
        __threadfence();
        atomicExch(&ready[tile], 1u);
        block_carry = carry;
    }
    __syncthreads();
    if (i < n) output[i] = block_carry + in_tile;
}
