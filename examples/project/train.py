"""Sums squares on the job's Ray cluster. Run it with: rayferry submit --working-dir . -- python train.py"""

import ray

from model import square

print(sum(ray.get([ray.remote(square).remote(n) for n in range(10)])))
