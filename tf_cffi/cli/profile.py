"""Give the time of one call by op and by op type. Inputs that are not given are made up."""

from __future__ import annotations

import argparse
from typing import Any

from .options import add_call_options, positive
from .terminal import printable
from .writing import check_destination, replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    parser.add_argument("--trace", metavar="FILE.json", help="also write a Chrome trace, which Perfetto opens")
    parser.add_argument("--rows", type=positive(int), default=15, help="how many ops to list (default: 15)")
    parser.add_argument("--batch", type=positive(int), default=1, help="an unknown first size of a made-up input")
    parser.add_argument("--freeze", action="store_true", help="turn the variables into constants first")


def execute(arguments: argparse.Namespace) -> None:
    from ..core import nest
    from ..models.composite import parts_like
    from .calls import load_model, make_up_inputs, prepare_call

    if arguments.trace:
        check_destination(arguments.trace, ".json")
    with load_model(arguments, freeze=arguments.freeze) as model:
        call = prepare_call(model, arguments)
        make_up_inputs(call, arguments, arguments.batch)
        call.run()  # checks the inputs, and keeps one-time work out of the profile
        feeds: dict[Any, Any] = {}
        for key, value in (call.signature.defaults | call.inputs).items():
            edges = call.signature.inputs[key]
            feeds.update(zip(nest.flatten(edges), parts_like(edges, value, key), strict=True))
        profile = model.session.profile(call.signature.outputs, feeds)
    print(*map(printable, profile.table(arguments.rows).splitlines()), sep="\n")
    if arguments.trace:
        with replacing(arguments.trace) as file:
            file.write(profile.chrome_trace().encode())
