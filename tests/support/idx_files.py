import numpy as np


def idx_bytes(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">u4").tobytes()
        + array.astype("u1").tobytes()
    )
