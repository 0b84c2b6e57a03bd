"""Holds arrays of NumPy and PyTorch, and sleeps."""
import time

import numpy
import torch

field, counts = numpy.zeros((3, 4)), numpy.arange(5, dtype="int32")
step, small, done = numpy.int64(-41), numpy.uint8(200), numpy.bool_(True)
half, ratio = numpy.float32(0.1), numpy.float64(0.25)
batch, loss, deep = torch.zeros(4, 10), torch.tensor(1.5), torch.zeros(1, 2, 1, 2, 1, 3)
model = torch.nn.Linear(10, 2)
print("ready", flush=True)
time.sleep(1e6)
