import os

# The sweep command sets compiler flags unless the user has. Processes that are compared must share them.
os.environ.setdefault("XLA_FLAGS", "")
