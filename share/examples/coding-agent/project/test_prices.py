import unittest

from prices import discounted


class Discounts(unittest.TestCase):
    def test_takes_off_a_percentage(self) -> None:
        self.assertEqual(discounted(200, 10), 180)
