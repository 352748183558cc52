"""Produces to Kafka with Confluent's serializers.

Answers each line of JSON on standard input with one on standard output. The Go package documents the fields.
"""

from __future__ import annotations

import base64
import json
import sys
import traceback
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from confluent_kafka import Message, Producer
from confluent_kafka.schema_registry import RegisteredSchema, Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

Object = dict[str, Any]
Encoder = Callable[[str], "bytes | None"]

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class ProtoTextRegistry(SchemaRegistryClient):
    """Registers .proto text in place of the serializer's base64 descriptors.

    A real registry makes that conversion itself, and serves the text; a fake one serves what it was given.
    """

    def __init__(self, conf: Object, sources: dict[str, str]) -> None:
        super().__init__(conf)
        self.sources = sources

    def register_schema_full_response(self, subject_name: str, schema: Schema, *args: Any, **kwargs: Any) -> RegisteredSchema:
        return super().register_schema_full_response(subject_name, self.as_text(schema), *args, **kwargs)

    def lookup_schema(self, subject_name: str, schema: Schema, *args: Any, **kwargs: Any) -> RegisteredSchema:
        return super().lookup_schema(subject_name, self.as_text(schema), *args, **kwargs)

    def as_text(self, schema: Schema) -> Schema:
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema.schema_str))
        return Schema(self.sources[file.name], "PROTOBUF", schema.references)


def registry_conf(registry: Object) -> Object:
    conf = {
        "url": registry["URL"],
        "basic.auth.user.info": registry["Username"] and f"{registry['Username']}:{registry['Password']}",
        "ssl.ca.location": registry["CAFile"],
        "ssl.certificate.location": registry["CertFile"],
        "ssl.key.location": registry["KeyFile"],
    }
    return {key: value for key, value in conf.items() if value}


def with_references(client: SchemaRegistryClient, kind: str, definition: str, references: list[Object] | None) -> Schema:
    """Registers the references, depth first, and returns a schema that names them."""
    registered = []
    for reference in references or []:
        name = reference["Name"]
        schema = with_references(client, kind, reference["Definition"], reference["References"])
        client.register_schema(name, schema)
        registered.append(SchemaReference(name, name, client.lookup_schema(name, schema).version))
    return Schema(definition, kind, registered)


def avro_object(members: Object) -> object:
    """Turns the tagged objects into what JSON cannot say."""
    if "$hex" in members:
        return bytes.fromhex(members["$hex"])
    if "$decimal" in members:
        return Decimal(members["$decimal"])
    if "$union" in members:
        return tuple(members["$union"])
    return members


def protobuf_encoder(spec: Object, conf: Object, context: SerializationContext) -> Encoder:
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(base64.b64decode(spec["Descriptors"])).file:
        pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName(spec["Message"]))
    serializer = ProtobufSerializer(message, ProtoTextRegistry(conf, spec["Sources"]), BY_TOPIC)
    return lambda text: serializer(json_format.Parse(text, message(), descriptor_pool=pool), context)


def encoder(spec: Object, conf: Object, context: SerializationContext) -> Encoder:
    kind = spec["Kind"]
    if not kind:
        return str.encode
    if kind == "PROTOBUF":
        return protobuf_encoder(spec, conf, context)
    client = SchemaRegistryClient(conf)
    schema = with_references(client, kind, spec["Definition"], spec["References"])
    if kind == "AVRO":
        avro = AvroSerializer(client, schema, conf=BY_TOPIC)
        return lambda text: avro(json.loads(text, object_hook=avro_object), context)
    json_schema = JSONSerializer(schema, client, conf=BY_TOPIC)
    return lambda text: json_schema(json.loads(text), context)


def encode(datum: Object | None, encode_text: Encoder) -> bytes | None:
    if datum is None:
        return None
    return base64.b64decode(datum["raw"]) if "raw" in datum else encode_text(datum["text"])


def produce(settings: Object, messages: list[Object]) -> list[int]:
    """Returns the messages' offsets."""
    topic, conf = settings["Topic"], registry_conf(settings["Registry"])
    encode_key = encoder(settings["Key"], conf, SerializationContext(topic, MessageField.KEY))
    encode_value = encoder(settings["Value"], conf, SerializationContext(topic, MessageField.VALUE))
    records = [(encode(m["Key"], encode_key), encode(m["Value"], encode_value), m) for m in messages]

    producer = Producer({"bootstrap.servers": settings["Brokers"], "enable.idempotence": True, "message.timeout.ms": 60_000})
    receipts: dict[int, Message] = {}
    for index, (key, value, message) in enumerate(records):
        producer.produce(
            topic,
            key=key,
            value=value,
            headers=message["Headers"] or {},
            timestamp=message.get("Millis", 0),
            on_delivery=lambda _error, receipt, index=index: receipts.update({index: receipt}),
        )
    producer.flush()
    for index, receipt in receipts.items():
        if receipt.error():
            raise RuntimeError(f"message {index}: {receipt.error()}")
    return [receipts[index].offset() for index in range(len(records))]


def main() -> None:
    for line in sys.stdin.buffer:
        try:
            request = json.loads(line)
            answer: Object = {"result": produce(request["Producer"], request["Messages"] or [])}
        except Exception:  # the test that asked reports it
            answer = {"error": "Python client: " + traceback.format_exc(limit=-3)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
