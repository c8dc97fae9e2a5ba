#include "warp.cuh"

__device__ float block_sum(float value, float* warp_sums) {
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
    __syncthreads();
    float total = warp_sums[0];
    for (unsigned warp = 1; warp < 4; warp++) total += warp_sums[warp];
    return total;
}

extern "C" __global__ void layernorm(
    const float* input, const float* gamma, const float* beta, float* output, unsigned width, float epsilon) {
    __shared__ float sums[4], square_sums[4];
    unsigned row_start = blockIdx.x * width;
    float sum = 0;
    for (unsigned column = threadIdx.x; column < width; column += 128) sum += input[row_start + column];
    float mean = block_sum(sum, sums) / width;
    float squares = 0;
    for (unsigned column = threadIdx.x; column < width; column += 128) {
        float centred = input[row_start + column] - mean;
        squares = fmaf(centred, centred, squares);
    }
    float scale = 1.0f / sqrtf(block_sum(squares, square_sums) / width + epsilon);
    for (unsigned column = threadIdx.x; column < width; column += 128) {
        output[row_start + column] = fmaf((input[row_start + column] - mean) * scale, gamma[column], beta[column]);
    }
}
