"""A small convolutional network with random weights, on ncnn's Vulkan back end."""

import sys
import tempfile
from pathlib import Path

import ncnn
import numpy as np

NETWORK = """7767517
9 10
Input data 0 1 data
Convolution conv 1 1 data a 0=8 1=3 4=1 5=1 6=216 9=1
Pooling pool 1 1 a b 0=0 1=2 2=2
Split split 1 2 b c d
ConvolutionDepthWise depthwise 1 1 c e 0=8 1=3 4=1 5=1 6=72 7=8
Sigmoid sigmoid 1 1 e f
BinaryOp product 2 1 f d g 0=2
InnerProduct dense 1 1 g h 0=12 1=1 2=3456
Softmax softmax 1 1 h out 0=0 1=1
"""
WEIGHTS_AND_BIASES = ((216, 8), (72, 8), (3456, 12))


def main(in_halves):
    rng, net = np.random.RandomState(0), ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = in_halves
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "net.bin")
        layers = (np.append(0, rng.normal(0, 0.1, w + b)) for w, b in WEIGHTS_AND_BIASES)
        weights.write_bytes(np.concatenate(list(layers)).astype("<f4").tobytes())
        weights.with_suffix(".param").write_text(NETWORK)
        assert net.load_param(str(weights.with_suffix(".param"))) == 0
        assert net.load_model(str(weights)) == 0
    picture = rng.uniform(-1, 1, (3, 12, 12)).astype(np.float32)
    with net.create_extractor() as extractor:
        extractor.input("data", ncnn.Mat(picture))
        print(np.array(extractor.extract("out")[1]).tolist())
    net.clear()


if __name__ == "__main__":
    main("--fp16" in sys.argv)
