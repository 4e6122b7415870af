"""Learning: from snapshots with positions to a student for each station."""

import os

# Read when torch loads. Its threads otherwise spin as they wait for each other, and training is
# tens of times slower as soon as another program takes one of the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Large tensors get huge pages. Else a third of a convolutional network's training is page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
