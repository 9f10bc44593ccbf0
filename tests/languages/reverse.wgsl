// Reverses 64 values through workgroup memory, and scales them.
@group(0) @binding(2) var<storage, read> x: array<f32>;
@binding(5) @group(0) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 64>;
override SCALE: f32 = 1.0;
@compute @workgroup_size(64)
fn reverse(@builtin(local_invocation_index) i: u32) {
    tile[i] = x[i];
    workgroupBarrier();
    y[i] = SCALE * tile[63 - i];
}
