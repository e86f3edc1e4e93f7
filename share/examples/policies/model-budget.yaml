# A model endpoint with a budget for each run: 20 calls, 200,000 tokens and 8Mi in all.
# Credentials, card numbers and the company's own ids are masked in prompts and in output.
version: model-budget-1
capabilities:
  "http.write:model":
    hosts: [api.model.example]
    methods: [POST]
    paths: [/v1/messages]
    max_requests: 20
    max_tokens: 200000
    max_request_bytes: 256Ki
    max_response_bytes: 2Mi
    max_total_bytes: 8Mi
    timeout: 2m
    credential: model-key
credentials:
  model-key: {from_env: MODEL_KEY, env: MODEL_API_KEY, header: X-Api-Key}
risk:
  medium: {defaults: {wall_clock_ms: 10m}}
data_loss:
  requests: redact
  output: redact
  personal_data: true
  patterns:
    customer-id: '\bCUST-[0-9]{8}\b'
