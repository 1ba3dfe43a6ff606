"""Drops the nodes, and the waiting, that a frozen graph does not need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..core.graph_defs import output_index, source_name
from ..core.inlining import split_inputs
from ..core.protos import Message


def drop_waits_for_reads(nodes: Mapping[str, Message]) -> None:
    """A function waits for every read in its body, which would keep those that no output needs."""
    reads = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd"}
    if not any(node.op.startswith(("LookupTableInsert", "LookupTableRemove")) for node in nodes.values()):
        reads |= {"LookupTableFindV2", "LookupTableSizeV2"}
    for node in nodes.values():
        if node.op in ("NoOp", "IdentityN"):
            data, pending = split_inputs(node)
            waits: dict[str, None] = {}
            while pending:
                source = nodes[pending.pop()[1:]]
                if source.op in reads:
                    pending += split_inputs(source)[1]
                else:
                    waits[f"^{source.name}"] = None
            node.input[:] = [*data, *waits]


def drop_idle_waits(nodes: Mapping[str, Message]) -> None:
    """Removes control inputs that wait only for constants. They were reads of variables, and they block fusion."""
    idle: set[str] = set()
    while True:
        found = {
            name
            for name, node in nodes.items()
            if name not in idle
            and node.op in ("Const", "Identity", "NoOp")
            and all(source_name(reference) in idle for reference in node.input)
        }
        if not found:
            break
        idle |= found
    for node in nodes.values():
        node.input[:] = [name for name in node.input if name[0] != "^" or name[1:] not in idle]


def prune(nodes: Mapping[str, Message], roots: Iterable[str]) -> dict[str, Message]:
    """The nodes that these edges and operations (as `^name`) need.

    An IdentityN, which is what an inlined call leaves behind, needs only the inputs whose outputs are used.
    """
    used: dict[str, set[int]] = {}
    pending = list(roots)
    while pending:
        reference = pending.pop()
        node = nodes[source_name(reference)]
        data, controls = split_inputs(node)
        if node.name not in used:
            used[node.name] = set()
            pending += controls if node.op == "IdentityN" else node.input
        if node.op == "IdentityN":
            slots = {*range(len(data))} if reference[0] == "^" else {output_index(reference)}
            pending += [data[slot] for slot in slots - used[node.name]]
            used[node.name] |= slots
    for name, slots in used.items():
        types = nodes[name].attr["T"].list.type if slots else ()
        for slot in set(range(len(types))) - slots:  # outputs keep their numbers, so repeat one that is in use
            nodes[name].input[slot], types[slot] = nodes[name].input[min(slots)], types[min(slots)]  # type: ignore[index]
    return {name: node for name, node in nodes.items() if name in used}
