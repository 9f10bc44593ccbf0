// Reverses 64 values through group-shared memory, and scales them.
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u0);
groupshared float tile[64];

[numthreads(64, 1, 1)]
void reverse(uint i : SV_GroupIndex) {
    tile[i] = x[i];
    GroupMemoryBarrierWithGroupSync();
    y[i] = SCALE * tile[63 - i];
}
