"""The screen: what a change must not add, whether it is to land or to leave the machine."""
