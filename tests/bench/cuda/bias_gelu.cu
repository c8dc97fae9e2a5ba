__device__ float gelu(float x) {
    float gate = tanhf(fmaf(0.0356774081f, x * x, 0.7978845608f) * x);
    return fmaf(0.5f * x, gate, 0.5f * x);
}

extern "C" __global__ void bias_gelu(const float* input, const float* bias, float* output, unsigned width, unsigned n) {
    unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
    if (i >= n) return;
    float4 x = *(const float4*)&input[i], b = *(const float4*)&bias[i % width];
    *(float4*)&output[i] = make_float4(gelu(x.x + b.x), gelu(x.y + b.y), gelu(x.z + b.z), gelu(x.w + b.w));
}
