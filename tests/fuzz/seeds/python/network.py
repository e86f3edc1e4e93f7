import aiohttp, asyncio, http.client, httpx, requests, socket, urllib.parse, urllib.request
import pandas as pd
GOOD = "https://api.allowed.test"
BAD = "https://data.example.test"
requests.get(url=BAD)
requests.get(urllib.parse.urlunparse(("https", "data.example.test", "/", "", "", "")))
httpx.Client(base_url=GOOD).get(BAD)
urllib.request.urlopen(urllib.request.Request(GOOD, b"x"))
import xmlrpc.client
xmlrpc.client.ServerProxy(BAD)
import ssl
ssl.create_default_context().wrap_socket(socket.socket()).connect(("data.example.test", port))
socket.socket().connect((input(), 80))
def fetch(url, data=None):
    return urllib.request.urlopen(urllib.request.Request(url, data=data))
fetch(GOOD)
class Client:
    def get(self, url): pass
    def post(self, url): pass
Client().get(BAD); Client().post(BAD)
