"""The tools of `tensorflow.python` that programs call: for checkpoints, frozen graphs, timelines and event files."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

from google.protobuf import text_format

from ... import train
from ...core.native import protos
from ...core.native.protos import Message
from ...io.files import write_graph
from ...io.records import TFRecordWriter
from .graph_util import with_constants


def print_tensors_in_checkpoint_file(
    file_name: str, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    reader = train.load_checkpoint(file_name)
    shapes = reader.get_variable_to_shape_map()
    for name in sorted(shapes) if all_tensors or all_tensor_names or not tensor_name else [tensor_name]:
        if all_tensors or (tensor_name and not all_tensor_names):
            print(f"tensor_name:  {name}\n{reader.get_tensor(name)}")
        else:
            print(f"tensor_name:  {name}" if all_tensor_names else f"{name} {shapes[name]}")


def _names(listed: str) -> list[str]:
    return listed.replace(",", " ").split()


def freeze_graph(
    input_graph: str,
    input_saver: str | None,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: object,
    filename_tensor_name: object,
    output_graph: str | None,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
) -> Message:
    """Takes each variable from the checkpoint by the name of its node."""
    if input_saver or initializer_nodes:
        raise ValueError("freeze_graph takes no saver or initializers: use graph_util.convert_variables_to_constants")
    kind = protos.MetaGraphDef if input_meta_graph else protos.GraphDef
    data = Path(input_meta_graph or input_graph).read_bytes()
    stored = protos.coerce(kind, data) if input_binary else text_format.Parse(data, kind())
    graph_def, reader = stored.graph_def if input_meta_graph else stored, train.load_checkpoint(input_checkpoint)
    for node in graph_def.node if clear_devices else ():
        node.ClearField("device")
    frozen = with_constants(
        graph_def,
        _names(output_node_names),
        lambda names: [reader.get_tensor(name) for name in names],
        _names(variable_names_whitelist) or None,
        _names(variable_names_blacklist),
    )
    if output_graph:
        write_graph(frozen, "", output_graph, as_text=False)
    return frozen


class Timeline:
    """When each op of a traced run was computed. It shows neither the flow of data nor memory."""

    def __init__(self, step_stats: Message, graph: object = None) -> None:
        self._devices = step_stats.dev_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        events: list[dict[str, object]] = []
        for number, device in enumerate(self._devices):
            events.append({"ph": "M", "name": "process_name", "pid": number, "args": {"name": device.device}})
            for node in device.node_stats:
                op = node.timeline_label.partition(" = ")[2].partition("(")[0] or node.node_name
                place = {"pid": number, "tid": node.thread_id, "ts": node.all_start_micros}
                about = {"name": node.node_name, "op": op}
                events.append(
                    {"ph": "X", "cat": "Op", "name": op, "dur": node.all_end_rel_micros, "args": about} | place
                )
        return json.dumps({"traceEvents": events})


class EventsWriter:
    def __init__(self, file_prefix: str | bytes) -> None:
        self._path = f"{os.fsdecode(file_prefix)}.out.tfevents.{int(time.time()):010}.{os.getpid()}.{id(self)}"
        self._records = TFRecordWriter(self._path)
        self.Flush, self.Close = self._records.flush, self._records.close
        self.WriteEvent(protos.Event(wall_time=time.time(), file_version="brain.Event:2"))

    def FileName(self) -> bytes:
        return os.fsencode(self._path)

    def WriteEvent(self, event: Message) -> None:
        self._records.write(event.SerializeToString())
