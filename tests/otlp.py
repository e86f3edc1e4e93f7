"""otlp.py < OTLP_JSON_LINES: reads each with OpenTelemetry's own protobuf definitions, which refuse
an unknown field or a wrong type, and prints every span and log record as one flat object."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}


def ids_as_base64(fields):
    """OTLP differs from protobuf's JSON in that ids are hex."""
    for key in ID_BYTES.keys() & fields.keys():
        raw = bytes.fromhex(fields[key])
        assert len(raw) == ID_BYTES[key] and any(raw), fields
        fields[key] = base64.b64encode(raw).decode()
    return fields


def plain(value):
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def show(resource, item, **fields):
    attributes = {pair.key: plain(pair.value) for pair in [*resource.attributes, *item.attributes]}
    print(json.dumps({"trace": item.trace_id.hex(), "id": item.span_id.hex(), **fields, **attributes}))


for line in sys.stdin:
    document = json.loads(line, object_hook=ids_as_base64)
    if "resourceSpans" in document:
        [group] = json_format.ParseDict(document, ExportTraceServiceRequest()).resource_spans
        for span in group.scope_spans[0].spans:
            show(group.resource, span, name=span.name, parent=span.parent_span_id.hex(), error=span.status.code == 2,
                 start=span.start_time_unix_nano // 10**6, end=span.end_time_unix_nano // 10**6)
    else:
        [group] = json_format.ParseDict(document, ExportLogsServiceRequest()).resource_logs
        for log in group.scope_logs[0].log_records:
            show(group.resource, log, name=log.event_name, severity=log.severity_number, body=plain(log.body))
