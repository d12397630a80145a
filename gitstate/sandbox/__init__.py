"""Running other programs: confined, under a deadline, and with nothing left running afterwards."""
