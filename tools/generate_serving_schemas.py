"""Writes the descriptors of TensorFlow Serving's messages that the package lacks, from tensorflow-serving-api."""

import generate_schemas

TARGET = generate_schemas.TARGET.parents[2] / "serving" / "schemas.py"
ROOTS = [
    "tensorflow_serving.apis.get_model_metadata_pb2",
    "tensorflow_serving.apis.get_model_status_pb2",
    "tensorflow_serving.apis.prediction_log_pb2",  # of warm-up files; it imports the requests and responses
]


def render() -> str:
    present = generate_schemas.descriptors(generate_schemas.ROOTS)
    missing = {name: data for name, data in generate_schemas.descriptors(ROOTS).items() if name not in present}
    return generate_schemas.as_module(missing, "generate_serving_schemas")


if __name__ == "__main__":
    TARGET.write_text(render())
