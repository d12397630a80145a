"""Putting finished work on the target."""
