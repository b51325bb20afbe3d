"""The processes of a cluster, and the protocols between them."""

import os

# gRPC reads this when it is first imported. It would log a line whenever a peer exits.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
