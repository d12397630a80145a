"""What the scripted servers share."""

import sys
import threading


class Scripted:
    """Mixed into a socket server: it serves inside `with`, and a handler's exception is raised on exit."""

    harmless = (ConnectionError,)  # A client that is killed resets its connection.

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.closing = threading.Event()
        self._errors = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
        if self._errors:
            raise self._errors[0]

    def handle_error(self, request, client_address):
        if not isinstance(error := sys.exception(), self.harmless):
            self._errors.append(error)
