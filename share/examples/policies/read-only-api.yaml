# One API, for reading only, with a key that the code never sees.
#
#   export WEATHER_KEY=...
#   sbx-contract --policy read-only-api.yaml --capability http.read:weather main.py |
#       sbx-run --policy read-only-api.yaml
#
# The code sends "Authorization: Bearer $API_KEY", and the proxy puts the real key in its place.
version: read-only-api-1
capabilities:
  "http.read:weather":
    hosts: [api.weather.example]
    methods: [GET]
    paths: ["/v1/*"]
    max_request_bytes: 1Ki
    max_response_bytes: 1Mi
    max_requests: 100
    timeout: 10s
    credential: weather-key
credentials:
  weather-key: {from_env: WEATHER_KEY, env: API_KEY, header: Authorization}
egress:
  deny:
    no-account-pages: {paths: ["/v1/account/*"]}
