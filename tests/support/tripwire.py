"""An object that shows whether it was ever unpickled."""

import os


class Tripwire:
    """Unpickling it makes the folder `path`."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)
