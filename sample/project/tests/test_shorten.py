import unittest

from shorten import shorten


class Test(unittest.TestCase):
    def test_shorten(self):
        self.assertEqual(shorten("Hello, World!", 8), "Hello...")
