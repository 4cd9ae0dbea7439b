"""One run's network, method and optimiser, and the training step."""

from typing import Any

import torch
from torch import Tensor
from torch._dynamo.exc import FailOnRecompileLimitHit, TorchDynamoException
from torch._dynamo.utils import counters

from skcl.errors import UserError
from skcl.methods.base import Batch, Method
from skcl.methods.extra_loss import load_extra_loss
from skcl.methods.mistakes import definition, wrong_result
from skcl.model.network import Network
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.step import Forward, Objective, compiled_forward
from skcl.plan.threads import threads_apart
from skcl.runs.checkpoint import weights_of
from skcl.runs.migration.checkpoint import optimizer_by_name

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
        self.extra_loss = load_extra_loss(settings.extra_loss) if settings.extra_loss else None
        self.full_batch = min(settings.batch_size, int(method.task.class_counts.sum()))
        groups = self._parameter_groups()
        self.rate_shares = [group.pop("lr") / settings.learning_rate for group in groups]
        self.optimizer = torch.optim.SGD(
            groups,
            settings.learning_rate,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            fused=device.type in ("cpu", "cuda"),
        )
        self.names = self._parameter_names()
        self.graphs_before = counters["stats"]["unique_graphs"]

    def begin_epoch(self, epoch: int, scheduled_rate: float) -> float:
        """The learning rate that the epoch has."""
        self.objective.train()
        self.method.begin_epoch(epoch, self.network)
        rate = float(self.method.learning_rate(epoch, scheduled_rate))
        for group, share in zip(self.optimizer.param_groups, self.rate_shares, strict=True):
            group["lr"] = rate * share
        return rate

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and give its loss without reading it."""
        self.optimizer.zero_grad()
        if not isinstance(mixed := self.method.mix(batch), Batch):
            raise wrong_result(self.method.mix, "a batch, such as batch._replace(inputs=...)", mixed)
        try:
            loss, extra = self._forward(mixed)
            if not (isinstance(loss, Tensor) and loss.numel() == 1):
                raise wrong_result(self.method.loss, "a tensor with one value, such as a mean over the batch", loss)
            if not loss.requires_grad:
                raise UserError(f"{definition(self.method.loss)}: its result depends on nothing that can be trained.")
            if self.extra_loss:
                # Outside the compiled graph, so that it may be any Python. It gets copies, which it may keep.
                embeddings, prototypes, logits = (tensor.clone() for tensor in extra)
                loss = loss + self.settings.extra_weight * self.extra_loss(embeddings, prototypes, logits, mixed.labels)
            # A copy, because the next replay of a CUDA graph overwrites its outputs.
            value = loss.detach().clone().reshape(())
            with threads_apart(self.mode.bf16 and self.device.type == "cpu"):
                loss.backward()
        except (TorchDynamoException, FailOnRecompileLimitHit) as error:
            raise CannotCompile(_reason(error)) from error
        self.processes.average(parameter.grad for parameter in self.objective.parameters())
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.objective.parameters(), self.settings.clip_norm)
        self.optimizer.step()
        return value

    @property
    def trained_parameters(self) -> int:
        groups = [] if self.method.stepless else self.optimizer.param_groups
        return sum(parameter.numel() for group in groups for parameter in group["params"] if parameter.requires_grad)

    def state(self) -> dict[str, Any]:
        """What a checkpoint holds. The optimiser's state goes by the parameters' names."""
        slots = {self.names[place]: slot for place, slot in self.optimizer.state_dict()["state"].items()}
        return {"state_dict": self.network.state_dict(), "method": self.method.state_dict(), "optimizer": slots}

    def restore(self, checkpoint: dict[str, Any]) -> None:
        network, method = weights_of(checkpoint)
        self.network.load_state_dict(network)
        self.method.load_state_dict(method)
        slots = {self.names.index(name): slot for name, slot in optimizer_by_name(checkpoint, self.names).items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})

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

    def _parameter_names(self) -> list[str]:
        """In the optimiser's order."""
        names = {parameter: name for name, parameter in self.objective.named_parameters()}
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        if not all(parameter in names for parameter in parameters):
            raise UserError(
                f"{definition(self.method.parameter_groups)}: it returns a tensor that is no parameter of the network "
                "or of the method, and so would not be stored. Make it an nn.Parameter of the method."
            )
        return [names[parameter] for parameter in parameters]

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """The method's groups, each with its `lr`. Where the recipe slows the backbone, that gets groups of its own."""
        settings, encoder, groups = self.settings, self.network.encoder, []
        slowed = set(encoder.parameters()) if encoder is not None and settings.backbone_rate != 1 else set()
        for group in self.method.parameter_groups(self.network):
            if not (isinstance(group, dict) and "params" in group):
                raise wrong_result(self.method.parameter_groups, 'a list of {"params": ...}', group)
            parameters = [group["params"]] if isinstance(group["params"], Tensor) else list(group["params"])
            for is_slowed, share in ((True, settings.backbone_rate), (False, 1.0)):
                if part := [parameter for parameter in parameters if (parameter in slowed) == is_slowed]:
                    groups.append(group | {"params": part, "lr": group.get("lr", settings.learning_rate) * share})
        return groups


def _reason(error: Exception) -> str:
    # A backend's failure is wrapped in one whose first line says only that the backend raised.
    cause = getattr(error, "inner_exception", error)
    first_line = (str(cause).strip() or type(cause).__name__).splitlines()[0].rstrip(".:")
    frames = getattr(error, "real_stack", None)
    return f"{frames[-1].filename}:{frames[-1].lineno}: {first_line}" if frames else first_line
