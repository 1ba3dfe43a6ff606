"""What the server tells of its model: the state of its versions, and its signatures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from google.protobuf import json_format

from .. import errors
from ..core.native.protos import Message
from ..core.opdefs import attrs
from ..models.exporting.signature_defs import fill_info
from . import messages

if TYPE_CHECKING:
    from .service import Service
    from .versions import Servable

SIGNATURES_FIELD = "signature_def"  # the only kind of metadata


def status(service: Service, name: str, version: int | None) -> Message:
    """The GetModelStatusResponse for one version or all."""
    response = messages.GetModelStatusResponse()
    for found in service.versions.statuses() if name == service.name else ():
        if version in (None, found.version):
            health = {"error_code": found.error.error_code, "error_message": found.error.message} if found.error else {}
            response.model_version_status.add(version=found.version, state=found.state, status=health)
    if not response.model_version_status:
        wanted = "any versions" if version is None else f"version {version}"
        raise errors.NotFoundError(f"Could not find {wanted} of model {name:.200}")
    return response


def metadata(service: Service, servable: Servable) -> Message:
    """The GetModelMetadataResponse."""
    response = messages.GetModelMetadataResponse(model_spec=_model_spec(service, servable))
    response.metadata[SIGNATURES_FIELD].Pack(_signature_defs(servable))
    return response


def status_json(service: Service, name: str, version: int | None) -> dict[str, Any]:
    return _as_json(status(service, name, version))


def metadata_json(service: Service, servable: Servable) -> dict[str, Any]:
    return {
        "model_spec": _as_json(_model_spec(service, servable)),
        "metadata": {SIGNATURES_FIELD: _as_json(_signature_defs(servable))},
    }


def _model_spec(service: Service, servable: Servable) -> Message:
    return messages.ModelSpec(name=service.name, version={"value": servable.version})


def _signature_defs(servable: Servable) -> Message:
    """Made from the signatures as they are served, since a frozen graph or a checkpoint has no SignatureDefs."""
    found = messages.SignatureDefMap()
    for name, signature in servable.signatures.items():
        proto = found.signature_def[name]
        proto.method_name = signature.method_name or "tensorflow/serving/predict"
        for infos, side in (proto.inputs, signature.inputs), (proto.outputs, signature.outputs):
            for key, edges in side.items():
                if type(edges) is tuple:  # an extension type, of which only the parts are known
                    for part in edges:
                        fill_info(infos[key].composite_tensor.components.add(), part, {})
                else:
                    fill_info(infos[key], edges, {})
        for key, value in signature.defaults.items():
            proto.defaults[key].CopyFrom(attrs.encode("tensor", value, key).tensor)
    return found


def _as_json(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
