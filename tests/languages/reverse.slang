// Reverses 64 values through group-shared memory, and scales them.
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
groupshared float tile[64];

[shader("compute")] [numthreads(64, 1, 1)]
void reverse(uint i : SV_GroupIndex) {
    tile[i] = x[i];
    GroupMemoryBarrierWithGroupSync();
    y[i] = SCALE * tile[63 - i];
}
