"""A stand-in for the executors of a study."""

from functools import cache

from skcl.data.loading import load_dataset
from skcl.sweep.attempt import attempt


class InThisProcess:
    """It spares the tests an interpreter for each variant."""

    def __init__(self, devices, runs_per_device):
        self.ended, self.load = [], cache(load_dataset)

    def adopt(self, jobs):
        return []

    def start(self, ready):
        self.ended = [(job, attempt(job, "cpu", self.load)) for job in ready]
        return [(job, "here") for job in ready]

    def wait(self):
        return self.ended

    def close(self):
        pass
