"""One run's network, method and optimiser, and the training step."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch._dynamo.exc import FailOnRecompileLimitHit, TorchDynamoException
from torch._dynamo.utils import counters

from skcl.errors import UserError
from skcl.methods.base import Batch, Method
from skcl.methods.mistakes import definition, wrong_result
from skcl.model.network import Network, Outputs
from skcl.native.modes import Mode
from skcl.native.optimisation import Optimisation
from skcl.native.process_group import ProcessGroup
from skcl.native.step import Forward, Objective, compiled_forward
from skcl.plan.threads import threads_apart

# A full batch and a short one, in each of a few phases.
_MOST_COMPILATIONS = 8


class CannotCompile(Exception):
    """Its message says why. The learner may have taken half a step, so it must be made anew."""


class Learner:
    def __init__(
        self, network: Network, method: Method, device: torch.device, mode: Mode, processes: ProcessGroup
    ) -> None:
        self.network, self.method, self.device, self.mode, self.processes = network, method, device, mode, processes
        self.settings = settings = method.settings
        self.objective = Objective(network, method, mode.bf16).to(device)
        self.full_batch = min(settings.batch_size, int(method.task.class_counts.sum()))
        self.optimisation = Optimisation(self.objective)
        self.optimizer = self.optimisation.optimizer
        self.graphs_before = counters["stats"]["unique_graphs"]
        # The most that a step has taken.
        self.passes = 1

    def begin_epoch(self, epoch: int, scheduled_rate: float) -> float:
        """The learning rate that the epoch has."""
        self.objective.train()
        # Again, in case the method holds a part of it.
        self.network.train()
        self.method.begin_epoch(epoch, self.network)
        return self.optimisation.begin_epoch(epoch, scheduled_rate)

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and give its loss without reading it."""
        method, losses = self.method, []

        def backward(batch: Batch) -> Tensor:
            losses.append(self._pass(batch))
            return losses[-1]

        if not isinstance(mixed := method.mix(batch), Batch):
            raise wrong_result(method.mix, "a batch, such as batch._replace(inputs=...)", mixed)
        method.compute_gradients(mixed, self.network, backward)
        if not losses:
            raise UserError(f"{definition(method.compute_gradients)}: it must call backward(batch) at least once.")
        self.passes = max(self.passes, len(losses))
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.objective.parameters(), self.settings.clip_norm)
        self.optimizer.step()
        with torch.no_grad():
            method.after_step(self.network)
        return losses[0]

    @torch.enable_grad()
    def _pass(self, batch: Batch) -> Tensor:
        method = self.method
        self.optimizer.zero_grad()
        try:
            loss, outputs = self._forward(batch)
            _check_one_value(method.loss, loss)
            if outputs:
                # It gets copies, which it may keep.
                term = method.uncompiled_loss(Outputs(*(tensor.clone() for tensor in outputs)), batch)
                _check_one_value(method.uncompiled_loss, term)
                loss = loss + term
            if not loss.requires_grad:
                raise UserError(f"{definition(method.loss)}: its result depends on nothing that can be trained.")
            # A copy, because the next replay of a CUDA graph overwrites its outputs.
            value = loss.detach().clone().reshape(())
            with threads_apart(self.mode.bf16 and self.device.type == "cpu"):
                loss.backward()
        except (TorchDynamoException, FailOnRecompileLimitHit) as error:
            raise CannotCompile(compilation_fault(error)) from error
        self.processes.average(parameter.grad for parameter in self.objective.parameters())
        return value

    def _forward(self, batch: Batch) -> Forward:
        if self.processes.size > 1 and self.network.encoder is not None:
            count = len(batch.inputs)
            features = self.network.encode(batch.inputs[self.processes.share(count)], self.mode.bf16)
            return self.objective.from_features(self.processes.gather(features, count), batch)
        # On a CPU, compiling for the one short batch would cost more than it saves.
        if not (self.mode.compiled and (self.device.type == "cuda" or len(batch.labels) == self.full_batch)):
            return self.objective(batch)
        if counters["stats"]["unique_graphs"] - self.graphs_before > _MOST_COMPILATIONS:
            raise CannotCompile("it reads a Python value that keeps changing; keep that value in a buffer")
        torch.compiler.cudagraph_mark_step_begin()
        return compiled_forward(self.device.type)(self.objective, batch)


def _check_one_value(hook: Callable[..., Tensor], loss: object) -> None:
    if not (isinstance(loss, Tensor) and loss.numel() == 1):
        raise wrong_result(hook, "a tensor with one value, such as a mean over the batch", loss)


def compilation_fault(error: Exception) -> str:
    # A backend's failure is wrapped in one whose first line says only that the backend raised.
    cause = getattr(error, "inner_exception", error)
    first_line = (str(cause).strip() or type(cause).__name__).splitlines()[0].rstrip(".:")
    frames = getattr(error, "real_stack", None)
    return f"{frames[-1].filename}:{frames[-1].lineno}: {first_line}" if frames else first_line
