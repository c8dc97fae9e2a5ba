// The twin of matmul.choir.
kernel void matmul(global float *c, global const float *a, global const float *b, uint size) {
    local float left[256], right[256];
    uint tx = get_local_id(0), ty = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float total = 0;
    for (uint base = 0; base < size; base += 16) {
        left[ty * 16 + tx] = a[row * size + base + tx];
        right[ty * 16 + tx] = b[(base + ty) * size + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < 16; k++) {
            total = fma(left[ty * 16 + k], right[k * 16 + tx], total);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * size + column] = total;
}
