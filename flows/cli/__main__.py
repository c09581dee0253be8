"""``python -m msmodels.flows.cli``, by which the painting window runs a flow with its own interpreter."""

import sys

from msmodels.flows.cli import main

if __name__ == "__main__":
    sys.exit(main())
