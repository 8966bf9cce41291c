"""One map of rows that are spread over ranks: mpiexec -n 2 python examples/mpi_fit.py"""

import numpy as np
from mpi4py import MPI
from sklearn.datasets import load_digits

import nembed

world = MPI.COMM_WORLD
local_rows = np.array_split(load_digits().data, world.size)[world.rank]
model = nembed.distributed.fit(nembed.LogElasticEmbedding(random_state=0), local_rows)
if world.rank == 0:
    print(model.embedding_.shape)
    model.save("digits.nembed")
