"""Reads the start of a Kafka topic with Confluent's Avro deserializer.

Answers each line of JSON on standard input with one on standard output. The Go package documents the fields.
"""

from __future__ import annotations

import json
import sys
import traceback
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

Object = dict[str, Any]


def as_text(value: Any) -> str | None:
    if value is None:
        return None
    return json.dumps(value, default=lambda v: "0x" + v.hex() if isinstance(v, bytes) else str(v))


def consume(request: Object) -> list[Object]:
    topic = request["Topic"]
    registry = SchemaRegistryClient({"url": request["RegistryURL"]})
    decode = AvroDeserializer(registry, conf={"subject.name.strategy.type": "TOPIC"})
    consumer = Consumer({"bootstrap.servers": request["Brokers"], "group.id": topic, "enable.auto.commit": False})
    received: list[Object] = []
    try:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while len(received) < request["Count"]:
            message = consumer.poll(60)
            if message is None or message.error():
                raise RuntimeError(f"after {len(received)} messages: {message.error() if message else 'timed out'}")
            key = decode(message.key(), SerializationContext(topic, MessageField.KEY))
            value = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
            received.append({"Key": as_text(key), "Value": as_text(value)})
    finally:
        consumer.close()
    return received


def main() -> None:
    for line in sys.stdin.buffer:
        try:
            answer: Object = {"result": consume(json.loads(line))}
        except Exception:  # the test that asked reports it
            answer = {"error": "Python client: " + traceback.format_exc(limit=-3)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
