import numpy as np

BLOCK = np.dtype([("scale", "<f2"), ("quants", "u1", 32)])


def decode(raw):
    blocks = raw.view(BLOCK)[:, 0]
    return blocks["scale"][:, None].astype("f4") * (blocks["quants"].astype("f4") - 128)
