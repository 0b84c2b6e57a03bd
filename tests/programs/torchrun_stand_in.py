"""Starts two workers with the variables that torchrun gives them: COPIES INDEX COMMAND...

INDEX may be the name of a variable. Real torchrun takes too long to install and to start for CI."""
import os
import subprocess
import sys

copies, index = int(sys.argv[1]), int(os.environ.get(sys.argv[2], sys.argv[2]))
shared = {"TORCHELASTIC_RUN_ID": "none", "MASTER_ADDR": "node1", "WORLD_SIZE": str(2 * copies),
          "MASTER_PORT": str(os.getpid() if copies == 1 else 29500), "LOCAL_WORLD_SIZE": "2",
          "GROUP_WORLD_SIZE": str(copies)}
workers = [subprocess.Popen(sys.argv[3:], env={**os.environ, **shared, "RANK": str(2 * index + i)})
           for i in range(2)]
os.write(1, b"started\n")
for worker in workers:
    worker.wait()
