import pytest, requests, unittest
from unittest.mock import patch
@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(requests, "get", print)
    with patch.multiple("os", remove=1):
        yield
@patch("client.urlopen")
class Case(unittest.TestCase):
    def setUp(self):
        p = patch.object(requests, "post")
        p.start()
        self.addCleanup(p.stop)
    def test_a(self, offline):
        self.assertRaises(OSError, open, "/a", "w")
        with pytest.raises(OSError):
            requests.get("https://a.test")
