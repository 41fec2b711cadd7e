"""These tests need the vendors' own packages. `.ci/formats` installs them apart, and sets this variable."""

import os

collect_ignore_glob = [] if "THREADKEEP_TEST_AI_SDK" in os.environ else ["test_*.py"]
