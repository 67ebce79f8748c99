"""`python -m mipsvm`."""

import sys

from mipsvm.cli import main

if __name__ == "__main__":
    sys.exit(main())
