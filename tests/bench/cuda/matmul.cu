__device__ float element_or_zero(const float* matrix, unsigned row, unsigned column, unsigned rows, unsigned columns) {
    return row < rows && column < columns ? matrix[row * columns + column] : 0.0f;
}

extern "C" __global__ void matmul(const float* a, const float* b, float* c, unsigned m, unsigned n, unsigned k) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    unsigned x = threadIdx.x, y = threadIdx.y;
    unsigned column = blockIdx.x * blockDim.x + x, row = blockIdx.y * blockDim.y + y;
    float dot = 0;
    for (unsigned start = 0; start < k; start += 16) {
        a_tile[y][x] = element_or_zero(a, row, start + x, m, k);
        b_tile[y][x] = element_or_zero(b, start + y, column, k, n);
        __syncthreads();
        for (unsigned step = 0; step < 16; step++) dot = fmaf(a_tile[y][step], b_tile[step][x], dot);
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = dot;
}
