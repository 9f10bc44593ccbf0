StructuredBuffer<float4> x;
RWStructuredBuffer<float4> y;
cbuffer Settings { float factor; uint count; };

[numthreads(64, 1, 1)]
void CSMain(uint3 id : SV_DispatchThreadID) {
    if (id.x < count)
        y[id.x] = factor * x[id.x];
}
