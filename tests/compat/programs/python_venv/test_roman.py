import unittest

from roman import roman


class Roman(unittest.TestCase):
    def test_nine(self):
        self.assertEqual(roman(9), "IX")
