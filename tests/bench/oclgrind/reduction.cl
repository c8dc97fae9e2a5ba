// The twin of reduction.choir.
kernel void reduction(global float *sums, global const float *x) {
    local float tile[256];
    uint t = get_local_id(0);
    tile[t] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 128; step > 0; step >>= 1) {
        if (t < step) {
            tile[t] += tile[t + step];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) {
        sums[get_group_id(0)] = tile[0];
    }
}
