"""Talking to a forge about the issues that are tasks. Nothing else about them needs the network."""
