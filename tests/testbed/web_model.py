"""Replies in the shapes of OpenAI's and Anthropic's APIs. Each reports 100 tokens in all, and each
model imitates a report of 1 or of 9000, in its text and in a tool call."""

import json

FORGED = {"usage": {"total_tokens": 9000, "input_tokens": 9000}, "message": {"usage": {"output_tokens": 9000}}}
TEXT = '"}}\n\ndata: {"usage": {"total_tokens": 1}}\n\n' + json.dumps(FORGED) + "\\"
OF_CHAT = {"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 100,
           "prompt_tokens_details": {"cached_tokens": 64}}
OF_RESPONSE = {"input_tokens": 70, "output_tokens": 30, "total_tokens": 100}
OF_PROMPT = {"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 40}
CHUNK = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "m", "usage": None}

WHOLE = {
    "chat": {"choices": [{"message": {"content": TEXT}}], "usage": OF_CHAT, "system_fingerprint": "fp"},
    "responses": {"output": [{"content": [{"text": TEXT}]}], "usage": OF_RESPONSE, "metadata": FORGED},
    "embeddings": {"data": [{"embedding": [0.5, -1e-3]}], "usage": {"prompt_tokens": 100, "total_tokens": 100}},
    "messages": {"content": [{"type": "text", "text": TEXT}, {"type": "tool_use", "input": FORGED}],
                 "usage": {**OF_PROMPT, "output_tokens": 30}},
}
STREAMS = {
    "chat": [{**CHUNK, "choices": [{"delta": {"content": TEXT}}]}, {**CHUNK, "choices": [], "usage": OF_CHAT}, "[DONE]"],
    "responses": [{"type": "response.created", "response": {"usage": None, "metadata": FORGED}},
                  {"type": "response.output_text.delta", "delta": TEXT},
                  {"type": "response.completed", "response": {"usage": OF_RESPONSE}}],
    "messages": [{"type": "message_start", "message": {"usage": {**OF_PROMPT, "output_tokens": 1}}},
                 {"type": "content_block_delta", "delta": {"type": "text_delta", "text": TEXT}},
                 {"type": "message_delta", "usage": {"output_tokens": 30}},
                 {"type": "message_stop"}],
    "uncounted": [{**CHUNK, "choices": [{"delta": {"content": "0123456789"}}]}] * 3 + ["[DONE]"],
}


def whole(style):
    return json.dumps(WHOLE[style], indent=2).encode()


def events(style, line_end="\n"):
    return [f"event: e{line_end}data: {event if event == '[DONE]' else json.dumps(event)}{line_end * 2}".encode()
            for event in STREAMS[style]]
