// Calls stages written in MSL, with the input and output of driver.c. calls.h fills `stages`.
#include <cstdio>
#include <cstring>
#include <vector>

#include "stages.metal"

alignas(16) static uint context[4128];
static uint quad[4][148], results[4][148];

#include "calls.h"

void choir_test_sample(int binding, float u, float v, float lod, float *rgba) {
    const float color[4] = {v, u, lod, float(binding)};
    memcpy(rgba, color, sizeof color);
}

// The lanes run one after another, so a derivative takes its operands from the pass before.
static std::vector<uint> operands[4], earlier[4];
static int lane;

float choir_test_derivative(int axis, float x) {
    size_t call = operands[lane].size();
    operands[lane].push_back(as_type<uint>(x));
    if (call >= earlier[lane].size()) return 0;
    int bit = 1 << axis;
    return as_type<float>(earlier[lane | bit].at(call)) - as_type<float>(earlier[lane & ~bit].at(call));
}

int main() {
    uint stage;
    if (fread(context, sizeof context, 1, stdin) != 1) return 1;
    while (fread(&stage, sizeof stage, 1, stdin) == 1 && fread(quad, sizeof quad, 1, stdin) == 1) {
        for (auto &seen : earlier) seen.clear();
        // Each pass makes at least one more derivative right.
        for (size_t pass = 0; pass <= earlier[0].size(); pass++) {
            memset(results, 0, sizeof results);
            for (lane = 0; lane < 4; lane++) stages[stage](quad[lane], results[lane]);
            for (int n = 0; n < 4; n++) earlier[n] = std::move(operands[n]), operands[n].clear();
        }
        fwrite(results, sizeof results, 1, stdout);
    }
}
