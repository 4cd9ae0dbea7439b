"""Methods of release 0.2.0 that attached adapters by hooks. There was no `build_network` to do that in."""

from skcl.methods.base import Method, overrides
from skcl.methods.mistakes import mention
from skcl.model.network import Network


def attaches_hooks_late(method: type[Method], edition: int) -> bool:
    is_old = edition < 3 and not overrides(method, "build_network")
    return is_old and bool(mention(method, ("register_forward_hook", "register_forward_pre_hook")))


def attach_hooks(method: Method, network: Network) -> None:
    """These were its only chances to reach the network. Its weights are loaded afterwards."""
    list(method.parameter_groups(network))
    method.begin_epoch(0, network)
