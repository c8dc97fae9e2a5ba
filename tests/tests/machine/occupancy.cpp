// Answers lines of "sm threads registers shared_bytes" with NVIDIA's count of blocks and its limiting factors.
#include <cuda_occupancy.h>

#include <cstdio>

// From the table of technical specifications in the CUDA C++ Programming Guide.
static cudaOccDeviceProp device(int sm) {
    cudaOccDeviceProp device;
    device.computeMajor = sm / 10;
    device.computeMinor = sm % 10;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = sm == 75 ? 1024 : sm > 80 && sm < 90 ? 1536 : 2048;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.numSms = 1;
    device.sharedMemPerBlock = 48 << 10;
    device.sharedMemPerMultiprocessor = (sm < 75 ? 96 : sm == 75 ? 64 : sm == 90 ? 228 : sm == 80 || sm == 87 ? 164 : 100) << 10;
    device.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
    return device;
}

int main() {
    int sm, threads, registers, shared;
    while (std::scanf("%d %d %d %d", &sm, &threads, &registers, &shared) == 4) {
        const cudaOccDeviceProp properties = device(sm);
        const cudaOccDeviceState state;
        cudaOccFuncAttributes kernel;
        kernel.maxThreadsPerBlock = 1024;
        kernel.numRegs = registers;
        kernel.numBlockBarriers = 1;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
        kernel.maxDynamicSharedSizeBytes = properties.sharedMemPerBlockOptin;
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state, threads, shared)) return 1;
        const int warps = properties.maxThreadsPerMultiprocessor / 32;
        std::printf("%d %d %u\n", result.activeBlocksPerMultiprocessor, warps, result.limitingFactors);
    }
}
